"""The runtime that JVM frameworks share: JDK and jar installation, script preparation, the runner and export."""
