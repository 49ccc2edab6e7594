//! Vector kernels for the paths of tree ORAMs. Internal: no stability is promised.
