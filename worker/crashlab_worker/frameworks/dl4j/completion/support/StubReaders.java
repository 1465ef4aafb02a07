import java.io.File;
import java.io.IOException;
import org.datavec.api.records.reader.RecordReader;
import org.datavec.api.records.reader.impl.csv.CSVRecordReader;
import org.datavec.api.split.FileSplit;
import org.deeplearning4j.text.sentenceiterator.LineSentenceIterator;
import org.deeplearning4j.text.sentenceiterator.SentenceIterator;

/** Opens the readers that the report does not define. */
final class StubReaders {
    static RecordReader createRecordReader(String path) {
        try {
            RecordReader reader = new CSVRecordReader();
            reader.initialize(new FileSplit(new File(path)));
            return reader;
        } catch (IOException | InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static SentenceIterator createSentenceIterator(String path) {
        return new LineSentenceIterator(new File(path));
    }
}
