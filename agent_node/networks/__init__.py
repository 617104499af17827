"""The networks that learners train: the fused perceptron, and any torch module, one for each seed."""
