"""Writes .armnn files table by table, for what Arm NN 20.08's serializer does not write: layers
that it has retired, and those of later versions."""

import flatbuffers
import numpy as np

CONSTANT, INPUT, OUTPUT = 5, 9, 11
TYPES = {"float32": 1, "int32": 3, "bool": 4, "int8": 9}


class Connection(tuple):
    pass


def pack(builder, value):
    """A dict is a table by place, a list a vector of tables, and numpy values are themselves."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [pack(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    inline = int | np.generic | Connection
    children = {key: pack(builder, v) for key, v in value.items() if not isinstance(v, inline)}
    builder.StartObject(max(value, default=0) + 1)
    for place, field in value.items():
        if place in children:
            builder.PrependUOffsetTRelative(children[place])
        elif isinstance(field, Connection):
            for number in reversed(field):
                builder.PrependUint32(number)
        else:
            writers = {np.int8: builder.PrependInt8, np.float32: builder.PrependFloat32}
            writers.get(type(field), builder.PrependInt32)(field)
        builder.Slot(place)
    return builder.EndObject()


def tensor_info(array):
    return {0: np.uint32(array.shape), 1: np.int8(TYPES[array.dtype.name]), 2: np.float32(0)}


class Tables:
    def __init__(self, features=(1,)):
        self.layers, self.ports = [], {INPUT: [], OUTPUT: []}
        self.inputs, self.expected = {}, {}
        self.features = dict(enumerate(features))

    def add(self, code, inputs, infos, fields, name=""):
        index = len(self.layers)
        slots = [{0: i, 1: Connection([source, 0])} for i, source in enumerate(inputs)]
        base = {0: index, 1: name, 3: slots, 4: [{0: 0, 1: info} for info in infos]}
        if code in self.ports:
            base = {0: base, 1: index}
            self.ports[code].append(index)
        self.layers.append({0: np.int8(code), 1: {0: base} | fields})
        return index

    def input(self, name, array):
        self.inputs[name] = array
        return self.add(INPUT, [], [tensor_info(array)], {}, name)

    def constant(self, array, stated=None):
        info = tensor_info(array) | (stated or {})
        width = np.int8(1 if array.itemsize == 1 else 3)
        data = array.ravel().view(f"i{array.itemsize}")
        return self.add(CONSTANT, [], [info], {1: {0: info, 1: width, 2: {0: data}}})

    def layer(self, code, inputs, expected, options=None):
        fields = {} if options is None else {1: options}
        index = self.add(code, inputs, [tensor_info(expected)], fields)
        self.add(OUTPUT, [index], [], {}, f"result{index}")
        self.expected[f"result{index}"] = expected
        return index

    def save(self, path):
        builder = flatbuffers.Builder()
        ports = [np.int32(self.ports[code]) for code in (INPUT, OUTPUT)]
        builder.Finish(pack(builder, dict(enumerate([self.layers, *ports, self.features]))))
        path.write_bytes(builder.Output())
        return path
