"""Where and how torch computes: devices, processes, threads and memory."""
