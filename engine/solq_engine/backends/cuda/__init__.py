"""What a GPU adds to the torch backend: kernels in Triton, flash-attn and CUDA graphs."""
