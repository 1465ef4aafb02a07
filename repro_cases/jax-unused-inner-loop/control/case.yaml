title: The same while_loop without the inner loop
framework: jax
version: "0.8.0"
script: repro.py
