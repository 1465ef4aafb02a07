"""Defines LeNet and VGG once and converts them to each framework's config.

Use them only for measurement. Tuning crashlab on them would make the benchmarks unrepresentative.
"""

import json
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor

DL4J = {"framework": "dl4j", "version": "1.0.0-M2.1"}
BATCH_SIZE, CLASS_COUNT = 32, 10
POOL, FAULT = "pool", "fault"


@dataclass(frozen=True)
class Network:
    channels: int
    image_size: int
    kernel_size: int
    activation: Literal["Tanh", "ReLU"]
    pooling: Literal["Avg", "Max"]
    # Each entry is a convolution's output channel count, POOL or FAULT.
    features: tuple[int | str, ...]
    dense_units: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return BATCH_SIZE, self.channels, self.image_size, self.image_size

    def with_fault(self) -> Network:
        """Return a copy with a crashing layer inserted in the middle of `features`."""
        middle = len(self.features) // 2
        return replace(self, features=(*self.features[:middle], FAULT, *self.features[middle:]))


LENET = Network(1, 28, 5, "Tanh", "Avg", (6, POOL, 16, POOL), (120, 84))
_VGG_FEATURES = (64, POOL, 128, POOL, 256, 256, POOL, 512, 512, POOL, 512, 512, POOL)
VGG = Network(3, 32, 3, "ReLU", "Max", _VGG_FEATURES, (512, 512))


def build_pytorch_config(network: Network) -> list[dict[str, Any]]:
    """Return a PyTorch layer list. FAULT is a PixelShuffle whose squared factor overflows to a divisor of 0."""
    layers, width, image_size = [], network.channels, network.image_size
    for feature in network.features:
        if feature == POOL:
            layers, image_size = [*layers, (f"{network.pooling}Pool2d", [2])], image_size // 2
        elif feature == FAULT:
            layers.append(("PixelShuffle", [2**32]))
        else:
            sizes = [width, feature, network.kernel_size, 1, network.kernel_size // 2]
            layers, width = [*layers, ("Conv2d", sizes), (network.activation, [])], feature
    layers, width = [*layers, ("Flatten", [])], width * image_size * image_size
    for units in network.dense_units:
        layers, width = [*layers, ("Linear", [width, units]), (network.activation, [])], units
    return [{"layer": name, "args": args} for name, args in [*layers, ("Linear", [width, CLASS_COUNT])]]


def build_keras_config(network: Network) -> tuple[dict[str, Any], tuple[int, ...]]:
    """Return (Keras config, channels-last input shape)."""
    activation_config = {"activation": network.activation.lower()}
    convolution = {"kernel_size": network.kernel_size, "padding": "same", **activation_config}
    pool = ({"Avg": "AveragePooling2D", "Max": "MaxPooling2D"}[network.pooling], {"pool_size": 2})
    image = (network.image_size, network.image_size, network.channels)
    layers = [
        ("InputLayer", {"batch_shape": [None, *image]}),
        *(
            pool if feature == POOL else ("Conv2D", {"filters": feature, **convolution})
            for feature in network.features
        ),
        ("Flatten", {}),
        *(("Dense", {"units": units, **activation_config}) for units in network.dense_units),
        ("Dense", {"units": CLASS_COUNT}),
    ]
    layer_configs = [
        {"module": "keras.layers", "class_name": name, "config": config} for name, config in layers
    ]
    config = {
        "module": "keras",
        "class_name": "Sequential",
        "config": {"name": "net", "layers": layer_configs},
    }
    return config, (BATCH_SIZE, *image)


@cache
def build_dl4j_config(network: Network) -> dict[str, Any]:
    """Return the config that DL4J serializes in a trial.

    FAULT is a dilated deconvolution, whose gradient oneDNN cannot compute.
    """
    builders = {
        POOL: f"SubsamplingLayer.Builder(PoolingType.{network.pooling.upper()}).kernelSize(2, 2).stride(2, 2)",
        FAULT: "Deconvolution2D.Builder(3, 3).dilation(2, 2).nOut(16)",
    }
    convolution = f"ConvolutionLayer.Builder({network.kernel_size}, {network.kernel_size})"
    layers = [
        *(builders.get(feature) or f"{convolution}.nOut({feature})" for feature in network.features),
        *(f"DenseLayer.Builder().nOut({units})" for units in network.dense_units),
        f"OutputLayer.Builder().activation(Activation.SOFTMAX).nOut({CLASS_COUNT})",
    ]
    script = f"""
        import org.deeplearning4j.nn.conf.*;
        import org.deeplearning4j.nn.conf.inputs.InputType;
        import org.deeplearning4j.nn.conf.layers.*;
        import org.nd4j.linalg.activations.Activation;
        public class Repro {{ public static void main(String[] arguments) {{
            System.out.println("config " + new NeuralNetConfiguration.Builder()
                .activation(Activation.{network.activation.upper()}).convolutionMode(ConvolutionMode.Same).list()
                {"".join(f".layer(new {layer}.build())" for layer in layers)}
                .setInputType(InputType.convolutional({network.image_size}, {network.image_size}, {network.channels}))
                .build().toJson().replace("\\n", ""));
        }} }}
    """
    with Host(Settings.load()) as host, TrialExecutor(host, Progress()) as executor:
        output = executor.run_trial(validate_submission({**DL4J, "script": script})).execution.output
    return json.loads(output.partition("config ")[2].partition("\n")[0])
