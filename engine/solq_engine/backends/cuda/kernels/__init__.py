"""The Triton kernels, each beside the function that launches it. Importing one needs Triton.

Triton compiles a kernel anew when an integer argument becomes 1 or a multiple of 16, or when a
pointer's alignment changes. So whatever varies between steps or layers is listed under
`do_not_specialize`, and nothing compiles after the warm-up.
"""
