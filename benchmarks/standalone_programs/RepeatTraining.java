import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Runs Train once for each line of standard input, and prints "finished" after each. */
public class RepeatTraining {
    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            try {
                Train.main(args);
            } catch (RuntimeException error) {
                error.printStackTrace();
            }
            System.out.println("finished");
        }
    }
}
