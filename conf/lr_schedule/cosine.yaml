kind: cosine
final: 0.01 # share of the rate that is left at the end of the run
