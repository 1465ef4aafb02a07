"""Creates stub files in formats that do not belong to a framework."""


def create_stub_array(shape, dtype="float32", low=0, high=1):
    """Return random values from `low` to `high`, inclusive."""
    import numpy as np

    if "int" in dtype or dtype == "bool":
        return np.random.randint(low, high + 1, shape, dtype=dtype)
    return np.random.uniform(low, high, shape).astype(dtype)


def resolve_stub_path(path):
    """Return `path`, or a relative path if it is a URL or outside the writable directories."""
    import os
    import re

    text = os.fspath(path)
    if os.path.exists(text) or not re.match(r"/(?!tmp/)|\.\./|\w+://", text):
        return path
    relative_path = re.sub(r"^(?:\w+://|\.\./|/)+", "", text)
    return relative_path if os.getcwd() not in text else path


def create_stub_file(path, write_file, *arguments):
    """Call `write_file(path, *arguments)` unless `path` exists or is not a path. Return the path to read."""
    import os

    if not isinstance(path, (str, os.PathLike)):
        return path
    path = resolve_stub_path(path)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(os.path.normpath(path)) or ".", exist_ok=True)
        write_file(os.fspath(path), *arguments)
    return path


def create_stub_directory(path, pattern, write_file, *arguments):
    """Create files that match the glob `pattern` under `path`, unless some exist. Return the path to read."""
    import glob
    import os
    import re

    if not isinstance(path, (str, os.PathLike)):
        return path
    path = resolve_stub_path(path)
    directory, name = os.path.split(os.path.join(path, pattern) if pattern else path)
    if not glob.glob(os.path.join(directory, name)):
        for index in range(16):
            parent = re.sub(r"\*+|\?", str(index % 2), directory)
            create_stub_file(os.path.join(parent, re.sub(r"\*+", str(index), name)), write_file, *arguments)
    return path


def create_output_directory(path):
    import os

    os.makedirs(path, exist_ok=True)


def write_stub_npy(path, array):
    import numpy as np

    with open(path, "wb") as file:
        np.save(file, array)


def write_stub_npz(path, arrays):
    import numpy as np

    with open(path, "wb") as file:
        np.savez(file, **arrays)


def write_stub_binary(path, array):
    array.tofile(path)


def write_stub_matrix(path, array, delimiter, header_count):
    import numpy as np

    header = delimiter.join("column%d" % index for index in range(array[0].size))
    rows = array.reshape(len(array), -1)
    np.savetxt(path, rows, "%.6g", delimiter, header="\n".join([header] * header_count), comments="")


def write_stub_csv(path, columns, row_count, delimiter, has_header):
    """`columns` maps each name to "float", "label", "date" or a text in which `{}` is the row's index."""
    import csv
    import datetime
    import random

    def create_cell(kind, index):
        if kind == "date":
            return datetime.date(2020, 1, 1) + datetime.timedelta(days=index)
        return random.random() if kind == "float" else index % 2 if kind == "label" else kind.format(index)

    with open(path, "w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([list(columns)] * has_header)
        writer.writerows(
            [create_cell(kind, index) for kind in columns.values()] for index in range(row_count)
        )


def write_stub_text(path, field_kinds, delimiter, line_count=64):
    """Each line has a field for each of `field_kinds`: "word", "sentence", "int" or "float"."""
    import random

    def create_field(kind, index):
        if kind in ("int", "float"):
            return str(random.random() if kind == "float" else random.randint(0, 1))
        words = ["word%d" % random.randrange(line_count) for _ in range(12)]
        return "word%d" % index if kind == "word" else " ".join(words)

    with open(path, "w") as file:
        for index in range(line_count):
            file.write(delimiter.join(create_field(kind, index) for kind in field_kinds) + "\n")


def write_stub_json(path, document):
    """JSON is also valid YAML."""
    import json

    with open(path, "w") as file:
        json.dump(document, file, default=lambda array: array.tolist())


def write_stub_pickle(path, value):
    import pickle

    with open(path, "wb") as file:
        pickle.dump(value, file)


def write_stub_image(path, shape):
    """`shape` is (height, width, channels)."""
    import os

    from PIL import Image

    pixels = create_stub_array(shape, "uint8", 0, 255)
    image = Image.fromarray(pixels[:, :, 0] if shape[2] == 1 else pixels)
    image.save(path, Image.registered_extensions().get(os.path.splitext(path)[1].lower(), "PNG"))


def write_stub_audio(path, sample_rate):
    """Write one second of 16-bit mono noise as WAV."""
    import wave

    with wave.open(path, "wb") as file:
        file.setparams((1, 2, sample_rate, 0, "NONE", ""))
        file.writeframes(create_stub_array((sample_rate,), "int16", -9999, 9999).tobytes())


def write_stub_hdf5(path, groups):
    import h5py

    def write_group(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                write_group(group.create_group(name), value)
            else:
                group[name] = value

    with h5py.File(path, "w") as file:
        write_group(file, groups)


def write_stub_mat(path, arrays):
    import scipy.io

    scipy.io.savemat(path, arrays, appendmat=False)
