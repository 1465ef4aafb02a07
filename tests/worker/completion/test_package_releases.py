"""Runs reports whose stack passes through a package of an unstated version."""

import json

import pytest

# The traceback is that of einops 0.6.1.
REPORT = """# rearrange rejects my pattern

PyTorch version: 2.5.1

```python
import einops
import torch

print(einops.rearrange(torch.ones({shape}), "a b -> b a").sum())
```

```
{cause}Traceback (most recent call last):
  File "swap.py", line 4, in <module>
    print(einops.rearrange(torch.ones(2, 3, 4), "a b -> b a").sum())
  File "/opt/env/site-packages/einops/einops.py", line 483, in rearrange
    return reduce(cast(Tensor, tensor), pattern, reduction='rearrange', **axes_lengths)
  File "/opt/env/site-packages/einops/einops.py", line 420, in reduce
    raise EinopsError(message + '\\n {{}}'.format(e))
einops.EinopsError:  Error while processing rearrange-reduction pattern "a b -> b a".
```
"""
CAUSE = """Traceback (most recent call last):
  File "/opt/env/site-packages/einops/einops.py", line 412, in reduce
    return _apply_recipe(recipe, tensor, reduction_type=reduction)
  File "/opt/env/site-packages/einops/einops.py", line 235, in _apply_recipe
    _reconstruct_from_shape(recipe, backend.shape(tensor))
  File "/opt/env/site-packages/einops/einops.py", line 165, in _reconstruct_from_shape_uncached
    raise EinopsError('Expected {} dimensions, got {}'.format(len(self.input_composite_axes), len(shape)))
einops.EinopsError: Expected 2 dimensions, got 3

During handling of the above exception, another exception occurred:

"""


def run_report(run_crashlab, tmp_path, shape, *options, cause=""):
    path = tmp_path / "report.md"
    path.write_text(REPORT.format(shape=shape, cause=cause))
    return json.loads(run_crashlab("run", path, "--trials", "1", "--json", *options).stdout)


@pytest.mark.sweep
@pytest.mark.parametrize("cause", [CAUSE, ""], ids=["whole-chain", "last-traceback"])
def test_version_is_inferred_from_the_stack(run_crashlab, tmp_path, cause):
    result = run_report(run_crashlab, tmp_path, "2, 3, 4", cause=cause)
    assert result["verdict"] == "reproduced", result["summary"]
    assert "einops==0.6.1" in [inference["value"] for inference in result["inferred"]]


@pytest.mark.sweep
def test_pass_on_an_unstated_version_is_inconclusive(run_crashlab, tmp_path):
    result = run_report(run_crashlab, tmp_path, "2, 3", "--completion-budget", "0")
    assert result["verdict"] == "needs_info"
    assert "pip show einops" in result["missing"][0]
