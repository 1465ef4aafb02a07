package crashlab;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** Compiles one source file against the runner's class path. */
public final class ScriptCompiler {
    private static final int MAX_SUMMARIZED_ERRORS = 3;
    private static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();
    // Reused between jobs, since it caches the jars' indexes.
    private static final StandardJavaFileManager FILE_MANAGER =
            COMPILER.getStandardFileManager(null, Locale.ROOT, StandardCharsets.UTF_8);

    /**
     * Compiles in a separate process, so that the compiler takes none of a cold runner's memory. The arguments are the
     * source file and the output directory.
     */
    public static void main(String[] arguments) throws IOException {
        try {
            compileSource(new File(arguments[0]), new File(arguments[1]));
        } catch (InvalidCaseException error) {
            // compileSource has printed the diagnostics.
            System.exit(1);
        }
    }

    /** Compiles `source` into `outputDirectory`. Throws InvalidCaseException if it has compile errors. */
    static void compileSource(File source, File outputDirectory) throws IOException {
        Files.createDirectories(outputDirectory.toPath());
        FILE_MANAGER.setLocation(StandardLocation.CLASS_OUTPUT, Collections.singleton(outputDirectory));
        FILE_MANAGER.setLocation(StandardLocation.SOURCE_PATH, Collections.<File>emptyList());
        DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
        List<String> options = Arrays.asList("-g", "-nowarn", "-proc:none");
        List<JavaFileObject> units = Collections.singletonList(readCompilationUnit(source));
        if (!COMPILER.getTask(null, FILE_MANAGER, diagnostics, options, null, units).call()) {
            throw new InvalidCaseException("script", "compilation failed: " + reportErrors(source, diagnostics));
        }
    }

    /** Returns `source` as a compilation unit whose public class need not match the file name. */
    private static JavaFileObject readCompilationUnit(File source) throws IOException {
        String text = new String(Files.readAllBytes(source.toPath()), StandardCharsets.UTF_8);
        return new SimpleJavaFileObject(source.toURI(), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }

            @Override
            public boolean isNameCompatible(String simpleName, Kind kind) {
                return !simpleName.endsWith("-info");
            }
        };
    }

    /** Prints every error in `diagnostics`, and returns a one-line summary of the first MAX_SUMMARIZED_ERRORS. */
    private static String reportErrors(File source, DiagnosticCollector<JavaFileObject> diagnostics) {
        StringBuilder summary = new StringBuilder();
        int errorCount = 0;
        for (Diagnostic<?> diagnostic : diagnostics.getDiagnostics()) {
            if (diagnostic.getKind() != Diagnostic.Kind.ERROR) {
                continue;
            }
            String location = source.getName() + ":" + diagnostic.getLineNumber() + ": ";
            String message = diagnostic.getMessage(Locale.ROOT);
            System.err.println(location + "error: " + message);
            if (errorCount++ < MAX_SUMMARIZED_ERRORS) {
                String shortMessage = message.replaceAll("\\s*\n\\s*location:.*", "").replaceAll("\\s+", " ");
                summary.append(errorCount > 1 ? "; " : "").append(location).append(shortMessage);
            }
        }
        int omittedCount = errorCount - MAX_SUMMARIZED_ERRORS;
        return summary + (omittedCount > 0 ? "; and " + omittedCount + " more" : "");
    }
}
