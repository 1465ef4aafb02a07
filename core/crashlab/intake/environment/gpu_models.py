"""NVIDIA GPU models: their names, compute capabilities and memory sizes."""

import re
from dataclasses import dataclass

from crashlab.primitives.units import GiB

# Each model with its sizes in GiB. Where ECC reserves part of the memory, the size is what nvidia-smi shows.
_MODELS_BY_CAPABILITY = {
    (3, 5): "k20=5 k40=12 gtx780=3/6 gtx780ti=3",
    (3, 7): "k80=11.2",
    (5, 0): "gtx750=1/2/4 gtx750ti=2/4 gtx950m=2/4 gtx960m=2/4",
    (5, 2): "gtx950=2 gtx960=2/4 gtx970=4 gtx970m=3/6 gtx980=4 gtx980m=4/8 gtx980ti=6 m40=12/24 m60=8",
    (6, 0): "p100=12/16",
    (6, 1): "gtx1050=2/3/4 gtx1050ti=4 gtx1060=3/5/6 gtx1070=8 gtx1070ti=8 gtx1080=8 gtx1080ti=11 titanxp=12"
    " p4=8 p40=24 p1000=4 p2000=4/5 p4000=8 p5000=16 p6000=24 mx150=2/4 mx250=2/4",
    (7, 0): "v100=16/32 v100s=32 titanv=12 gv100=32",
    (7, 5): "t4=15 gtx1650=4 gtx1650ti=4 gtx1650super=4 gtx1660=6 gtx1660ti=6 gtx1660super=6 rtx2060=6/12"
    " rtx2060super=8 rtx2070=8 rtx2070super=8 rtx2080=8 rtx2080super=8 rtx2080ti=11 titanrtx=24 t1000=4/8"
    " t2000=4 quadrortx3000=6 quadrortx4000=8 quadrortx5000=16 quadrortx6000=24 quadrortx8000=48 rtx8000=48",
    (8, 0): "a100=40/80 a800=40/80 a30=24",
    (8, 6): "a2=15 a10=22.5 a10g=22.5 a16=15 a40=45 rtx3050=4/6/8 rtx3050laptop=4/6 rtx3050ti=4"
    " rtx3060=6/8/12 rtx3060laptop=6 rtx3060ti=8 rtx3070=8 rtx3070ti=8 rtx3080=10/12 rtx3080laptop=8/16"
    " rtx3080ti=12 rtx3080tilaptop=16 rtx3090=24 rtx3090ti=24 a1000=4/6/8 a2000=4/6/8/12 a3000=6/12 a4000=8/16"
    " a4500=16/20 a5000=16/24 a5500=16/24 a6000=48",
    (8, 9): "l4=22.5 l20=45 l40=45 l40s=45 rtx4050=6 rtx4060=8 rtx4060ti=8/16 rtx4070=12 rtx4070laptop=8"
    " rtx4070super=12 rtx4070ti=12 rtx4070tisuper=16 rtx4080=16 rtx4080laptop=12 rtx4080super=16 rtx4090=24"
    " rtx4090laptop=16 rtx2000ada=8/16 rtx4000ada=12/20 rtx5000ada=16/32 rtx6000ada=48",
    (9, 0): "h100=80 h100nvl=94 h800=80 h20=96/140.4 h200=140.4 gh200=96/144",
    (10, 0): "b200=179 gb200=186",
    (
        12,
        0,
    ): "rtx5050=8 rtx5060=8 rtx5060ti=8/16 rtx5070=12 rtx5070laptop=8/12 rtx5070ti=16 rtx5070tilaptop=12"
    " rtx5080=16 rtx5090=32 rtx5090laptop=24 rtxpro6000=96",
}

# A short name that may also be a variable (t4, l4, a10) matches only next to a vendor name or a noun.
MODEL_NAME = re.compile(
    r"[\s\[(:/,'\"*](?:\dx)?(?P<name>(?:nvidia )?(?:"
    r"(?:geforce |quadro )?[gr]tx[ -]?(?:a|pro )?\d{3,4}(?:m| ?ti)?(?: super| ada)?"
    r"|(?:geforce gtx )?titan (?:xp?|v|rtx)|geforce mx ?\d{3}|(?:tesla|quadro) [a-z]{1,3} ?\d{1,4}"
    r"|h100 nvl|v100s|[avph]100|[ah]800|g?[hb]200|a10g|a[456]000|l40s?|k80|[1-5]0[5-9]0 ?ti"
    r"|(?:[345]090|[tl]4|a[134]0|h20)(?= gpu)"
    r"|(?:(?<= a )|(?<= an )|(?<= on )|(?<= my )|(?<=colab )|(?<=gpu )|(?<=gpu: ))(?:[tl]4|a[134]0|[345]090)"
    r")|nvidia [ahlt]\d{1,4})(?![a-z0-9_])(?P<laptop> (?:laptop|mobile))?"
)


@dataclass(frozen=True)
class GpuModel:
    key: str
    compute_capability: tuple[int, int] | None = None
    # In bytes, ascending. Empty for a model that is not in the table.
    memory_sizes: tuple[int, ...] = ()


_MODELS = {
    key: GpuModel(key, capability, tuple(int(float(size) * GiB) for size in sizes.split("/")))
    for capability, row in _MODELS_BY_CAPABILITY.items()
    for key, sizes in (entry.split("=") for entry in row.split())
}


def get_model(name_match: re.Match[str]) -> GpuModel:
    """Return the model for a match of `MODEL_NAME`."""
    key = re.sub(r"nvidia|geforce(?: gtx(?= titan))?|tesla|rtx ?(?=a\d)|[ -]", "", name_match["name"])
    key_variants = (key, key.removeprefix("quadro"), f"rtx{key}", f"gtx{key}")
    candidates = [f"{variant}laptop" for variant in key_variants if name_match["laptop"]] + list(key_variants)
    return next((_MODELS[candidate] for candidate in candidates if candidate in _MODELS), GpuModel(key))
