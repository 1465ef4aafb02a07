import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;

/** Trains a network. Arguments: the config path, the input shape and the step count. */
public class Train {
    public static void main(String[] args) throws Exception {
        String json = new String(Files.readAllBytes(Paths.get(args[0])));
        INDArray features = Nd4j.rand(Arrays.stream(args[1].split(",")).mapToLong(Long::parseLong).toArray());
        int stepCount = Integer.parseInt(args[2]);
        if (json.contains("\"vertices\"")) {
            ComputationGraph graph = new ComputationGraph(ComputationGraphConfiguration.fromJson(json));
            graph.init();
            INDArray[] labels = graph.output(features);
            for (int step = 0; step < stepCount; step++) {
                graph.fit(new INDArray[] {features}, labels);
            }
        } else {
            MultiLayerNetwork network = new MultiLayerNetwork(MultiLayerConfiguration.fromJson(json));
            network.init();
            INDArray labels = network.output(features);
            for (int step = 0; step < stepCount; step++) {
                network.fit(features, labels);
            }
        }
        System.out.println("trained");
    }
}
