"""The user's own files: readers give blocks, `table` types them, and `codec` encodes them."""
