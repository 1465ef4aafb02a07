"""The paths and messages in a report that bound its release of PyTorch."""

from crashlab.patterns.report_rules import ReleaseMarker

RELEASE_MARKERS = (
    ReleaseMarker(r"size mismatch, m1: \[", None, "1.7"),
    ReleaseMarker(r"mat1 and mat2 shapes cannot be multiplied", "1.7"),
    ReleaseMarker(r"weight (?:of size )?\d+ \d+ \d", None, "1.5"),
    ReleaseMarker(r"-dimensional input for \d-dimensional weight", None, "1.11"),
    ReleaseMarker(r"\(unbatched\) or \dd \(batched\) input to conv", "1.11"),
    ReleaseMarker(r"must match except in dimension \d\. got ", None, "1.10"),
    ReleaseMarker(r"must match except in dimension \d\. expected size", "1.10"),
    ReleaseMarker(r"expected object of (?:scalar type|backend)", None, "1.10"),
    ReleaseMarker(r"mat1 and mat2 must have the same dtype, but got|expected m1 and m2 to have", "2.1"),
    ReleaseMarker(
        r"\"(?:addmm_impl_cpu_|slow_conv2d_cpu|layernormkernelimpl)\" not implemented for 'half'", None, "2.2"
    ),
    ReleaseMarker(r"\[enforce fail at cpuallocator\.cpp", "1.1", "1.11"),
    ReleaseMarker(r"\[enforce fail at alloc_cpu\.cpp", "1.11"),
    ReleaseMarker(r"torch[/\\]tensor\.py", None, "1.9"),
    ReleaseMarker(r"torch[/\\]_tensor\.py", "1.9"),
    ReleaseMarker(r"_wrapped_call_impl", "2.1"),
    ReleaseMarker(r"was not an allowed global by default", "2.4"),
    ReleaseMarker(r"in pytorch 2\.6, we changed the default", "2.6"),
)
