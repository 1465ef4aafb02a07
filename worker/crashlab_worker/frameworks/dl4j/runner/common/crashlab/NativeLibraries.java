package crashlab;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.URL;
import java.util.Collections;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.bytedeco.javacpp.Loader;

/** Manages JavaCPP's cache of native libraries, which is filled during installation and read by every trial. */
final class NativeLibraries {
    /** Unpacks every library for `platform` on the class path, including lazily loaded ones, into `directory`. */
    static void unpackLibraries(String platform, File directory) throws IOException {
        System.setProperty("org.bytedeco.javacpp.cachedir", directory.getPath());
        for (String jar : System.getProperty("java.class.path").split(File.pathSeparator)) {
            try (ZipFile archive = new ZipFile(jar)) {
                for (ZipEntry entry : Collections.list(archive.entries())) {
                    String name = entry.getName();
                    if (name.contains("/" + platform) && name.matches(".*\\.(so(\\.[\\d.]+)?|dll)")) {
                        Loader.cacheResource(new URL("jar:" + new File(jar).toURI() + "!/" + name));
                    }
                }
            }
        }
    }

    /** Selects the directory in the property `crashlab.natives`, or JavaCPP's default if that is unset. */
    static void useInstalledCache() throws ReflectiveOperationException {
        String directory = System.getProperty("crashlab.natives");
        setCacheDirectory(directory == null ? null : new File(directory));
    }

    /** Loads ND4J's libraries, then restores the default cache, into which those of other packages can be unpacked. */
    static void allowExtraLibraries() throws ReflectiveOperationException {
        Nd4jStartup.startBackend();
        setCacheDirectory(null);
    }

    /** Sets JavaCPP's field directly, since JavaCPP rejects a read-only directory even if it holds every library. */
    private static void setCacheDirectory(File directory) throws ReflectiveOperationException {
        Field cacheField = Loader.class.getDeclaredField("cacheDir");
        cacheField.setAccessible(true);
        cacheField.set(null, directory);
    }
}
