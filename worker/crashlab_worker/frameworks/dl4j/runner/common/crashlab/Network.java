package crashlab;

import org.deeplearning4j.nn.api.Layer;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.api.layers.IOutputLayer;
import org.deeplearning4j.nn.conf.WorkspaceMode;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.api.ndarray.INDArray;

/** Wraps a MultiLayerNetwork or a ComputationGraph, which have no common interface for inference and training. */
final class Network {
    final Model model;
    // Exactly one of these two is not null.
    private final MultiLayerNetwork sequential;
    private final ComputationGraph graph;

    Network(Model model) {
        this.model = model;
        graph = model instanceof ComputationGraph ? (ComputationGraph) model : null;
        sequential = graph == null ? (MultiLayerNetwork) model : null;
    }

    int getInputCount() {
        return graph == null ? 1 : graph.getNumInputArrays();
    }

    void setWorkspacesEnabled(boolean isEnabled) {
        // 0.9.1 has no ENABLED. Later releases treat its SEPARATE as ENABLED.
        WorkspaceMode mode = isEnabled ? WorkspaceMode.SEPARATE : WorkspaceMode.NONE;
        for (WorkspaceMode candidate : WorkspaceMode.values()) {
            mode = isEnabled && candidate.name().equals("ENABLED") ? candidate : mode;
        }
        if (graph == null) {
            sequential.getLayerWiseConfigurations().setTrainingWorkspaceMode(mode);
            sequential.getLayerWiseConfigurations().setInferenceWorkspaceMode(mode);
        } else {
            graph.getConfiguration().setTrainingWorkspaceMode(mode);
            graph.getConfiguration().setInferenceWorkspaceMode(mode);
        }
    }

    /** Returns whether every output has a loss. Without one, `fit` only logs a warning in some releases. */
    boolean hasLoss() {
        int outputCount = graph == null ? 1 : graph.getNumOutputArrays();
        for (int index = 0; index < outputCount; index++) {
            Layer layer = graph == null ? sequential.getOutputLayer() : graph.getOutputLayer(index);
            if (!(layer instanceof IOutputLayer || layer != null && layer.getClass().getName().endsWith("Backprop"))) {
                return false;
            }
        }
        return true;
    }

    INDArray[] computeOutputs(INDArray[] inputs) {
        return graph == null ? new INDArray[] {sequential.output(inputs[0])} : graph.output(inputs.clone());
    }

    /** Runs one training step. A graph gets copies of `inputs` and `labels`, since it clears their elements. */
    void fitBatch(INDArray[] inputs, INDArray[] labels) {
        if (graph == null) {
            sequential.fit(inputs[0], labels[0]);
        } else {
            graph.fit(inputs.clone(), labels.clone());
        }
    }
}
