# One cut near the end: the last few mistakes are noise from a large rate.
kind: polish
factor: 0.25
at_accuracy: 0.99
