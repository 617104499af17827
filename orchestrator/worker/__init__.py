"""The process that hosts roles, whichever launcher started it."""

# To be set before numpy, torch and gRPC are imported.
ENVIRONMENT = {
    # The processes already fill the cores, and a thread count would change the rounding.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # Workers are forked before any gRPC object exists, so its fork handlers would only add noise.
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "GRPC_VERBOSITY": "ERROR",
    # Keep an update's large arrays on the heap, or the kernel would clear their pages in every epoch.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(512 * 2**20),
}
