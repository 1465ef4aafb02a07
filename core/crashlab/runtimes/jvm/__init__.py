"""JDK versions and Maven coordinates, shared by the frameworks that run on the JVM."""
