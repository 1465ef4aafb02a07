import pytest

from crashlab.intake.report_parser import read_report

BANNER = """# A fatal error has been detected by the Java Runtime Environment:
#  SIGSEGV (0xb) at pc=0x00007f0000000001, pid=71, tid=72
# Problematic frame:
# C  [libnd4jcpu.so+0x1234]
# /srv/hs_err_pid71.log
"""
HS_ERR = BANNER + "Java frames: (J=compiled Java code)\nj  org.nd4j.linalg.factory.Nd4j.exec()V+1\n"
OUT_OF_HEAP = "java.lang.OutOfMemoryError: Java heap space\n\tat org.nd4j.A.b(A.java:1)\n"


@pytest.mark.parametrize(
    ("text", "attachments", "commands"),
    [
        (BANNER, {}, ["toJson()", "mvn dependency:tree", "hs_err_pid71.log"]),
        ("DL4J beta7\n" + BANNER, {"hs_err_pid71.log": HS_ERR.encode()}, ["toJson()"]),
        ("DL4J beta7\n" + OUT_OF_HEAP, {}, ["toJson()", "free -h", "jcmd"]),
        ("DL4J beta7, -Xmx1g, 16 GB RAM\n" + OUT_OF_HEAP, {}, ["toJson()"]),
        ("torch 2.1\nSegmentation fault (core dumped)", {}, ["torch.randn", "faulthandler"]),
        ("torch 2.1\nRuntimeError: CUDA error: misaligned address", {}, ["torch.randn", "nvidia-smi"]),
        ("TensorFlow just stops", {}, ["to_json()", "tf.__version__", "echo $?"]),
        ("torch.ones(1).mode()\nSegmentation fault (core dumped)", {}, ["collect_env"]),
        ("It is broken", {}, ["pip list", "script", "echo $?"]),
    ],
)
def test_only_missing_information_is_requested(text, attachments, commands):
    missing = read_report(text, attachments).missing
    assert len(missing) == len(commands), missing
    for question, command in zip(missing, commands, strict=True):
        assert command in question
