import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Random;
import java.util.zip.GZIPOutputStream;
import javax.imageio.ImageIO;

/** Creates synthetic substitutes for the report's files. Each `create` method returns the path that it wrote. */
final class StubFiles {
    private static final long SEED = 1;
    private static final Random RANDOM = new Random(SEED);
    private static final int WORD_COUNT = 20;

    interface Content {
        void write(OutputStream stream) throws IOException;
    }

    /** Writes `content` to `path`, unless an earlier call did. */
    static synchronized String createFile(String path, Content content) {
        File file = new File(path).getAbsoluteFile();
        if (!file.exists()) {
            try {
                ByteArrayOutputStream bytes = new ByteArrayOutputStream();
                try (OutputStream stream = path.endsWith(".gz") ? new GZIPOutputStream(bytes) : bytes) {
                    content.write(stream);
                }
                Files.createDirectories(file.toPath().getParent());
                Files.write(file.toPath(), bytes.toByteArray());
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }
        return path;
    }

    static InputStream openFile(String path) {
        try {
            return new FileInputStream(path);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static String createText(String path) {
        return createFile(path, stream -> {
            for (int index = 1; index <= 2000; index++) {
                stream.write(("word" + RANDOM.nextInt(WORD_COUNT) + (index % 10 == 0 ? "\n" : " ")).getBytes());
            }
        });
    }

    /** Writes numbers. The column `labelIndex` has class indices below `classCount`. */
    static String createTable(
            String path, int rowCount, int columnCount, int labelIndex, int classCount, String delimiter) {
        return createFile(path, stream -> {
            for (int row = 0; row < rowCount; row++) {
                for (int column = 0; column < columnCount; column++) {
                    String cell = column == labelIndex ? "" + row % classCount : "" + RANDOM.nextFloat();
                    stream.write((cell + (column + 1 < columnCount ? delimiter : "\n")).getBytes());
                }
            }
        });
    }

    static String createImage(String path, int size) {
        return createFile(path, stream -> {
            BufferedImage image = new BufferedImage(size, size, BufferedImage.TYPE_3BYTE_BGR);
            for (int index = 0; index < size * size; index++) {
                image.setRGB(index % size, index / size, RANDOM.nextInt());
            }
            ImageIO.write(image, path.matches("(?i).*\\.jpe?g") ? "jpg" : "png", stream);
        });
    }

    /** Writes one subdirectory of images for each class. */
    static String createImageDirectory(String path, int classCount, int size) {
        for (int index = 0; index < 4 * classCount; index++) {
            createImage(path + "/" + index % classCount + "/" + index + ".png", size);
        }
        return path;
    }

    /** Writes `fileCount` tables, and returns `pathFormat`, in which %d is the number of a file. */
    static String createTables(
            String pathFormat,
            int fileCount,
            int rowCount,
            int columnCount,
            int labelIndex,
            int classCount,
            String delimiter) {
        for (int index = 0; index < fileCount; index++) {
            createTable(String.format(pathFormat, index), rowCount, columnCount, labelIndex, classCount, delimiter);
        }
        return pathFormat;
    }

    /** Writes the word2vec text format, or its binary format if `isBinary`, for generated words and `extraWords`. */
    static String createWordVectors(String path, int size, boolean isBinary, String... extraWords) {
        return createFile(path, stream -> {
            int wordCount = WORD_COUNT + extraWords.length;
            stream.write((isBinary ? wordCount + " " + size + "\n" : "").getBytes());
            for (int wordIndex = 0; wordIndex < wordCount; wordIndex++) {
                String word = wordIndex < WORD_COUNT ? "word" + wordIndex : extraWords[wordIndex - WORD_COUNT];
                stream.write((word + (isBinary ? " " : "")).getBytes());
                for (int index = 0; index < size; index++) {
                    stream.write(isBinary ? createFloatBytes() : (" " + RANDOM.nextFloat()).getBytes());
                }
                stream.write('\n');
            }
        });
    }

    /** Writes float32 values in NumPy's format. */
    static String createNpy(String path, int... shape) {
        return createFile(path, stream -> {
            String dimensions = Arrays.toString(shape).replace('[', '(').replace("]", shape.length == 1 ? ",)" : ")");
            String header = "{'descr': '<f4', 'fortran_order': False, 'shape': " + dimensions + ", }";
            stream.write(new byte[] {(byte) 0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, 118, 0});
            stream.write(String.format("%-117s\n", header).getBytes());
            for (int count = Arrays.stream(shape).reduce(1, Math::multiplyExact); count > 0; count--) {
                stream.write(createFloatBytes());
            }
        });
    }

    private static byte[] createFloatBytes() {
        return ByteBuffer.allocate(Float.BYTES).order(ByteOrder.LITTLE_ENDIAN).putFloat(RANDOM.nextFloat()).array();
    }
}
