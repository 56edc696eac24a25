/* A library that Contrail has never heard of. NAME is its module's name, and with PURE it opens nothing. */
#include <Python.h>

#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
#define QUOTE(name) #name
#define TEXT(name) QUOTE(name)

int write_file(const char *path) {
#ifdef PURE
    return atoi(path);
#else
    return fclose(fopen(path, "w"));
#endif
}

static PyObject *save(PyObject *self, PyObject *args) { return PyLong_FromLong(write_file("out.bin")); }

static PyMethodDef functions[] = {{"save", save, METH_VARARGS}, {NULL}};
static PyTypeObject Client = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "Client", .tp_new = PyType_GenericNew, .tp_methods = functions,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, TEXT(NAME), NULL, -1, functions};

PyMODINIT_FUNC INIT(NAME)(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddType(made, &Client);
    PyModule_AddIntConstant(made, "VERSION", 3);
    return made;
}
