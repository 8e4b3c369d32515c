"""What a GPU adds to the torch backend: FlashAttention and CUDA graphs."""
