title: An unused fori_loop in the body of a while_loop crashes the compiler
framework: jax
version: "0.8.0"
script: repro.py
report: report.txt
