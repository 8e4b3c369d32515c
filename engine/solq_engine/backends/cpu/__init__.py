"""The native CPU kernels. `src` holds the C++; `_native` is missing if it could not be built."""
