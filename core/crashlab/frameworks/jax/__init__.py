"""What is known of JAX without running it."""
