package crashlab;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Runs small jobs to load their classes: before a pooled runner's first job, and during installation, where the loaded
 * classes make up the class-data archive. Events and stack traces are suppressed until it is closed.
 */
public final class Warmup implements AutoCloseable {
    static final String PLAIN_SCRIPT = "public class Repro { public static void main(String[] args) {} }";
    private static final String COMMON_FIELDS =
            "'memory_limit': 1099511627776, 'seed': 0, 'steps': 2, 'concurrency': 1";

    // Whether the runner will receive scripts, and not models or ops.
    final boolean isForScripts;
    private final Path directory = Files.createTempDirectory("warmup");

    Warmup(boolean isForScripts) throws IOException {
        this.isForScripts = isForScripts;
        Events.isMuted = true;
    }

    /** The installation step of a framework that has no `install_class` of its own. */
    public static void main(String[] arguments) throws IOException {
        try (Warmup warmup = new Warmup(true)) {
            warmup.runScript(PLAIN_SCRIPT);
        }
    }

    /** Compiles and runs `source`, whose main class must be `Repro`. */
    void runScript(String source) throws IOException {
        Path classesDirectory = Files.createTempDirectory(directory, "job").resolve("classes");
        runJob("'task_class': 'crashlab.ScriptTask', 'main_class': 'Repro', 'statement_count': 0,"
                + " 'probed_source': '" + writeFile("Repro.java", source) + "',"
                + " 'classes_directory': '" + formatPath(classesDirectory) + "'");
    }

    /** Runs a job and ignores its result. `fields` are the members of a JSON object, written with single quotes. */
    void runJob(String fields) throws IOException {
        Runner.runJob(Json.parse(("{" + COMMON_FIELDS + ", " + fields + "}").replace('\'', '"')));
    }

    /** Writes a temporary file, and returns its path in a form that needs no escaping in JSON. */
    String writeFile(String name, String text) throws IOException {
        return formatPath(Files.write(directory.resolve(name), text.getBytes(StandardCharsets.UTF_8)));
    }

    @Override
    public void close() {
        Events.isMuted = false;
    }

    private static String formatPath(Path path) {
        return path.toString().replace(File.separatorChar, '/');
    }
}
