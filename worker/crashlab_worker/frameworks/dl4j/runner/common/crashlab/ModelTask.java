package crashlab;

import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;

/** Loads a model, and runs inference or training steps on it. */
public final class ModelTask implements Task, StepLoop.Step {
    private Json job;
    private Network network;
    private INDArray[] inputs;
    private INDArray[] labels;
    private boolean isTraining;

    @Override
    public void run(Json job) throws Exception {
        this.job = job;
        Nd4jStartup.startBackend();
        Events.emitPhase("load");
        network = ModelLoader.loadNetwork(job);
        String action = job.get("action").asText();
        if (action.equals("load")) {
            return;
        }
        int inputCount = job.get("inputs").items.size();
        if (inputCount != network.getInputCount()) {
            throw new InvalidCaseException(
                    "inputs",
                    "the model's input count is " + network.getInputCount() + ", but " + inputCount + " were given");
        }
        isTraining = action.equals("train");
        if (isTraining && !network.hasLoss()) {
            throw new InvalidCaseException(
                    "action", "training needs each output of the model to be an output or loss layer");
        }
        inputs = Tensors.createInputs(job, DataTypes.getDtype(network.model));
        if (isTraining) {
            Events.emitPhase("run");
            labels = createLabels();
        }
        StepLoop.runSteps(job, this);
    }

    @Override
    public void runStep(long stepIndex) throws Exception {
        try {
            if (isTraining) {
                network.fitBatch(inputs, labels);
            } else {
                network.computeOutputs(inputs);
            }
            Nd4j.getExecutioner().commit();
        } catch (RuntimeException error) {
            throw stepIndex == 0 ? attributeToInputMismatch(error) : error;
        }
    }

    private INDArray[] createLabels() throws Exception {
        INDArray[] outputs = computeInitialOutputs();
        INDArray[] arrays = new INDArray[outputs.length];
        for (int index = 0; index < arrays.length; index++) {
            arrays[index] = Tensors.createLabels(outputs[index], job.get("label_formats").items.get(index));
        }
        return arrays;
    }

    private INDArray[] computeInitialOutputs() throws Exception {
        try {
            return network.computeOutputs(inputs);
        } catch (RuntimeException error) {
            throw attributeToInputMismatch(error);
        }
    }

    /** Returns an InvalidCaseException if the job has an `input_mismatch` and `error` is not a fault, else `error`. */
    private Exception attributeToInputMismatch(RuntimeException error) {
        Json mismatch = job.get("input_mismatch");
        if (mismatch.isNull()) {
            return error;
        }
        return ErrorClassifier.wrapUnlessFault(mismatch.get("field").asText(), mismatch.get("reason").asText(), error);
    }
}
