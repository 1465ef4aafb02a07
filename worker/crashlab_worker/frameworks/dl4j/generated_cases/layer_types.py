"""The layers for which a network can be generated, with their inputs and builder methods."""

import re
from dataclasses import dataclass

LAYER_FRAME = re.compile(r"org\.deeplearning4j\.nn\.layers\.[a-z0-9.]*([A-Z]\w*)\.")
_PACKAGE = "org.deeplearning4j.nn.conf.layers"
_WINDOW = ("kernelSize", "stride", "padding", "convolutionMode")
_CONVOLUTION = (*_WINDOW, "dilation", "nOut")


@dataclass(frozen=True)
class LayerType:
    class_name: str
    # A regex for the other lower-case names of the layer or its op.
    aliases: str
    # The number of dimensions after the batch and the channels. A sequence has 1.
    spatial_rank: int
    # The builder methods to call. The first takes a reported call's positional arguments.
    setters: tuple[str, ...] = ()
    subpackage: str = ""

    @property
    def qualified_name(self) -> str:
        return ".".join(filter(None, (_PACKAGE, self.subpackage, self.class_name)))


_LAYER_TYPES = (
    LayerType("Convolution1DLayer", "conv(?:olution)?1d", 1, _CONVOLUTION),
    LayerType("ConvolutionLayer", "conv(?:olution)?2d", 2, _CONVOLUTION),
    LayerType("Convolution3D", "conv3d(?:new)?", 3, _CONVOLUTION),
    LayerType("Deconvolution2D", "deconv2d", 2, _CONVOLUTION),
    LayerType("SeparableConvolution2D", "sconv2d|separableconv2d", 2, _CONVOLUTION),
    LayerType("DepthwiseConvolution2D", "depthwise_?conv2d", 2, (*_WINDOW, "depthMultiplier")),
    LayerType("LocallyConnected1D", "locallyconnected1d", 1, (*_WINDOW, "nOut")),
    LayerType("LocallyConnected2D", "locallyconnected2d", 2, (*_WINDOW, "nOut")),
    LayerType("Subsampling1DLayer", "(?:max|avg)pool(?:ing)?1d", 1, _WINDOW),
    LayerType("SubsamplingLayer", "(?:max|avg)pool(?:ing)?2d", 2, (*_WINDOW, "dilation")),
    LayerType("Subsampling3DLayer", "(?:max|avg)pool(?:ing)?3d(?:new)?", 3, _WINDOW),
    LayerType("Upsampling1D", "upsampling1d", 1, ("size",)),
    LayerType("Upsampling2D", "upsampling2d", 2, ("size",)),
    LayerType("Upsampling3D", "upsampling3d", 3, ("size",)),
    LayerType("BatchNormalization", "batch_?norm(?:_new)?", 2),
    LayerType("LocalResponseNormalization", "lrn", 2),
    LayerType("LSTM", "lstm", 1, ("nOut",)),
    LayerType("GravesLSTM", "graveslstm", 1, ("nOut",)),
    LayerType("SimpleRnn", "simplernn", 1, ("nOut",), subpackage="recurrent"),
    LayerType("DenseLayer", "dense", 0, ("nOut",)),
)


def find_layer_type(name: str) -> LayerType | None:
    """Return the layer that `name`, in lower case, refers to: its class, its op or its op's gradient."""
    return next(
        (
            layer
            for layer in _LAYER_TYPES
            if re.fullmatch(rf"(?:{layer.class_name.lower()}|{layer.aliases})(?:layer|_bp)?", name)
        ),
        None,
    )
