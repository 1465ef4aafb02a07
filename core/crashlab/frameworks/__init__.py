"""One package per framework, each with a `FrameworkSpec` that `registry` lists."""
