"""What is fitted: the blocks, their priors, and the arrays that the kernels take."""
