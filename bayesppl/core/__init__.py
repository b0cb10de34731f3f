"""What every layer uses: errors, checks on input, limits, files and the compiling of kernels."""
