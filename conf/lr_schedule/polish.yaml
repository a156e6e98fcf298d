# One cut near the end: the last few mistakes are noise from a large rate.
kind: polish
factor: 0.5
at_accuracy: 0.99
