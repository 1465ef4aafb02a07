# Cases with a memory error in the framework. A string value is the path of a case.
dl4j-conv1d-dtype-mismatch: repro_cases/001-conv1d-cpu-mirror
dl4j-mmap-workspace: repro_cases/002-mmap-workspace
dl4j-gather-index:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    INDArray source = Nd4j.rand(20, 30);
    INDArray indices = Nd4j.createFromArray(new int[][] {{1, 2}, {21, 3}});
    Nd4j.exec(DynamicCustomOp.builder("gather_nd").addInputs(source, indices).build());
dl4j-scatter-index:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    INDArray target = Nd4j.rand(20, 30);
    Nd4j.exec(DynamicCustomOp.builder("scatter_add").addInputs(target, Nd4j.createFromArray(1, 21), Nd4j.rand(2, 30)).build());
pytorch-ctc-loss-label:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.nn.functional.ctc_loss(torch.rand(50, 1, 20).log_softmax(2), torch.tensor([[1, 200]]), [50], [2])
pytorch-max-pool-backward-index:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    image, indices = torch.rand(1, 1, 16, 16), torch.full((1, 1, 8, 8), 258)
    torch.ops.aten.max_pool2d_with_indices_backward(torch.rand(1, 1, 8, 8), image, [2, 2], [2, 2], [0, 0], [1, 1], False, indices)
pytorch-adaptive-max-pool-backward-index:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten.adaptive_max_pool3d_backward(torch.rand(1, 1, 2, 2, 2), torch.rand(1, 1, 5, 5, 5), torch.full((1, 1, 2, 2, 2), 126))
pytorch-batch-norm-statistics:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.native_batch_norm(torch.rand(2, 8, 4), None, None, torch.zeros(5), torch.ones(5), False, 0.1, 1e-5)
pytorch-alias-after-resize:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    tensor = torch.rand(1000)
    alias = torch.from_dlpack(torch.utils.dlpack.to_dlpack(tensor))
    tensor.resize_(100_000)
    alias.sum()
pytorch-shrunken-storage:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    tensor = torch.rand(1000)
    tensor.untyped_storage().resize_(2000)
    tensor.mul_(2)
pytorch-cdist-backward-shape:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten._cdist_backward(torch.rand(3, 3), torch.rand(8, 4), torch.rand(8, 4), 1.0, torch.rand(3, 3))
pytorch-weight-norm-shape:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten._weight_norm_interface(torch.rand(40, 8), torch.rand(5, 1), 0)
pytorch-coo-to-csr-index:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch._convert_indices_from_coo_to_csr(torch.tensor([0, 1, 18]), 15)
pytorch-negative-pool-index:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten.adaptive_max_pool2d_backward(torch.rand(1, 1, 2, 2), torch.rand(1, 1, 9, 9), torch.full((1, 1, 2, 2), -3))
tensorflow-ragged-bincount-splits:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.RaggedBincount(splits=[0], values=[1] * 5, size=5, weights=[1] * 5, binary_output=False)
tensorflow-fused-batch-norm-scale:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.FusedBatchNorm(x=tf.ones([2, 4, 4, 200]), scale=[1.0], offset=[0.0], mean=[0.0], variance=[1.0], is_training=False)
tensorflow-unicode-encode-splits:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.UnicodeEncode(input_values=[72, 105], input_splits=tf.constant([0, 12], tf.int64), output_encoding="UTF-8")
onnxruntime-array-feature-index:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 16, "ai.onnx.ml": 2]> g (float[1,300] x, int64[1] i) => (float[1,1] y) { y = ai.onnx.ml.ArrayFeatureExtractor(x, i) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 300), "f"), "i": np.int64([-4])})
onnxruntime-conv-bias:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 16]> g (float[1,2,8,8] x, float[400,2,3,3] w, float[N] b) => (float[1,400,6,6] y) { y = Conv(x, w, b) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 2, 8, 8), "f"), "w": np.ones((400, 2, 3, 3), "f"), "b": np.ones(300, "f")})
onnxruntime-linear-classifier-coefficients:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 16, "ai.onnx.ml": 2]> g (float[1,300] x) => (float[1,1] y) { y = ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0,3.0]>(x) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 300), "f")})
