"""Turns a Java snippet into a compilable, instrumented program."""
