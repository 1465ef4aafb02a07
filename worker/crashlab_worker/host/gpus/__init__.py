"""NVIDIA GPUs: discovery, health checks, memory limits and exclusive leases."""
