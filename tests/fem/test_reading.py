import gzip
import struct

import meshio
import numpy as np
import pytest

import varilens as vl

POINTS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], dtype=float)
CELLS = np.array([[0, 1, 2], [0, 3, 2]])

# Two triangles of opposite orientation, and an unused node. "held" names a point and a line, "plate" a
# line and a surface. Tag 1 occurs in every dimension, and the second triangle is in two groups.
NAMES = """$PhysicalNames
5
0 1 "held"
1 1 "held"
1 2 "plate"
2 1 "plate"
2 2 "upper half"
$EndPhysicalNames
"""
GMSH_2 = f"""$MeshFormat
2.2 0 8
$EndMeshFormat
{NAMES}$Nodes
5
9 5 5 0
1 0 0 0
2 1 0 0
3 1 1 0
4 0 1 0
$EndNodes
$Elements
8
1 15 2 1 1 3
2 1 2 1 1 1 4
3 1 2 2 1 1 4
4 1 2 0 2 1 2
5 2 2 1 1 1 2 3
6 2 2 1 2 1 4 3
7 2 2 2 2 1 4 3
8 2 2 2 2 3 4 1
$EndElements
"""
# Each row is a layout, as in `struct`, and its numbers.
GMSH_4_SECTIONS = {
    "Entities": [
        ("4Q", 1, 2, 2, 0),
        ("i3dQi", 1, 1, 1, 0, 1, 1),
        ("i6dQ2iQ", 1, 0, 0, 0, 0, 1, 0, 2, 1, -2, 0),
        ("i6dQQi", 2, 0, 0, 0, 1, 0, 0, 0, 1, 1),
        ("i6dQiQ", 1, 0, 0, 0, 1, 1, 0, 1, 1, 0),
        ("i6dQ2iQ", 2, 0, 0, 0, 1, 1, 0, 2, 1, 2, 0),
    ],
    "Nodes": [("4Q", 1, 5, 1, 9), ("3iQ", 2, 1, 0, 5), ("5Q", 9, 1, 2, 3, 4), ("15d", 5, 5, 0, *POINTS.flat)],
    "Elements": [
        ("4Q", 5, 5, 1, 5),
        ("3i3Q", 0, 1, 15, 1, 1, 3),
        ("3i4Q", 1, 1, 1, 1, 2, 1, 4),
        ("3i4Q", 1, 2, 1, 1, 3, 1, 2),
        ("3i5Q", 2, 1, 2, 1, 4, 1, 2, 3),
        ("3i5Q", 2, 2, 2, 1, 5, 1, 4, 3),
    ],
}
ABAQUS = """*Node
1, 0, 0
2, 1, 0
*NODE, NSET=top
3, 1, 1
** a comment within a block
4, 0, 1
*Element, type=CPS3
1, 1, 2, 3
*Element, type=CPE3, elset=upper
2, 1, 4, 3
*Elset, elset=lower
1,
*Elset, elset=both
lower, UPPER
*Nset, nset=left, generate
1, 4, 3
*Nset, nset=twice
1
*Nset, nset=twice
2
"""


def gmsh_4(binary):
    content = b"$MeshFormat\n4.1 1 8\n" + struct.pack("i", 1) if binary else b"$MeshFormat\n4.1 0 8"
    content += f"\n$EndMeshFormat\n{NAMES}".encode()
    for section, rows in GMSH_4_SECTIONS.items():
        if binary:
            body = b"".join(struct.pack(f"={layout}", *numbers) for layout, *numbers in rows)
        else:
            body = "\n".join(" ".join(map(str, row[1:])) for row in rows).encode()
        content += b"$%b\n%b\n$End%b\n" % (section.encode(), body, section.encode())
    return content


def read(folder, name, content, **options):
    (folder / name).write_bytes(content)
    return vl.Mesh.read(folder / name, **options)


def as_lists(groups):
    return {key: numbers.tolist() for key, numbers in groups.items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.msh", GMSH_2.encode()),
        ("a.msh", gmsh_4(binary=False)),
        ("a.msh", gmsh_4(binary=True)),
        ("a.v2.MSH.GZ", gzip.compress(gmsh_4(binary=True))),
        ("a.msh", GMSH_2.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.msh", gmsh_4(binary=False).replace(b"\n", b" \r\n")),
    ],
    ids=["2.2", "4.1", "binary", "gzip", "windows", "trailing spaces"],
)
def test_gmsh_groups_are_read_in_full(tmp_path, capfd, name, content):
    mesh = read(tmp_path, name, content)
    np.testing.assert_array_equal(mesh.points, POINTS[:, :2])
    np.testing.assert_array_equal(mesh.cells, CELLS)
    assert as_lists(mesh.regions) == {"plate": [0, 1], "upper half": [1], 1: [0, 1], 2: [1]}
    assert as_lists(mesh.boundaries) == {"held": [0, 2, 3], "plate": [0, 3], 1: [0, 3], 2: [0, 3]}
    assert capfd.readouterr() == ("", "")


def test_abaqus_sets_are_read_in_full(tmp_path):
    mesh = read(tmp_path, "a.inp", ABAQUS.encode())
    assert as_lists(mesh.regions) == {"lower": [0], "upper": [1], "both": [0, 1]}
    assert as_lists(mesh.boundaries) == {"left": [0, 3], "top": [2, 3], "twice": [0, 1]}


@pytest.mark.parametrize("suffix", ["vtu", "vtk", "mesh"])
def test_tetrahedra_with_integer_tags(tmp_path, suffix):
    points = np.vstack([POINTS, [0, 0, 1]])
    cells = [("triangle", CELLS[:1]), ("tetra", [[0, 1, 2, 4], [0, 3, 2, 4]])]
    meshio.Mesh(points, cells, cell_data={"material": [[3], [5, 6]]}).write(tmp_path / f"a.{suffix}")
    mesh = vl.Mesh.read(tmp_path / f"a.{suffix}", scale=2)
    np.testing.assert_allclose(mesh.volumes, 8 / 6)
    assert as_lists(mesh.regions) == {5: [0], 6: [1]}
    assert as_lists(mesh.boundaries) == {3: [0, 1, 2]}


def test_one_of_several_integer_arrays_must_be_chosen(tmp_path):
    path = tmp_path / "a.vtu"
    meshio.Mesh(POINTS, {"triangle": CELLS}, cell_data={"id": [[0, 1]], "part": [[4, 4]]}).write(path)
    assert vl.Mesh.read(path).regions == {}
    assert as_lists(vl.Mesh.read(path, tags="part").regions) == {4: [0, 1]}
    with pytest.raises(ValueError, match=r"no cell data 'material'; it has \['id', 'part'\]"):
        vl.Mesh.read(path, tags="material")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.msh", "", "empty"),
        ("a.msh", "hello", "MeshFormat"),
        ("a.msh", GMSH_2[:-20], "cut short"),
        ("a.msh", GMSH_2.replace("5 2 2 1 1 1 2 3", "5 3 2 1 1 1 2 3 4"), "quad cells"),
        ("a.msh", GMSH_2.replace("5 2 2 1 1 1 2 3", "5 9 2 1 1 1 2 3 4 9 9"), "triangle6 cells"),
        ("a.msh", GMSH_2.replace("5 2 2 1 1 1 2 3", "5 2 2 1 1 1 9 3"), "triangle 0 is degenerate"),
        ("a.msh", GMSH_2.replace("5 2 2 1 1 1 2 3", "5 2 2 1 1 1 7 3"), "numbers run from"),
        ("a.msh", GMSH_2.replace("$Elements\n8", "$Elements\n4"), "no triangles or tetrahedra"),
        ("a.msh.gz", GMSH_2, "gzip"),
        ("a.inp", ABAQUS + ABAQUS, "several parts"),
        ("a.inp", ABAQUS + "*Include, input=b.inp", "includes other files"),
        ("a.vtu", "<VTKFile", "a.vtu"),
        ("a.vtk", "hello", "a.vtk"),
        ("a.off", "OFF\n", "ends too early"),
        ("a.ply", "ply\nformat ascii 1.0\n", "ends too early"),
        ("a.txt", "hello", "extension '.txt'"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused_without_printing(tmp_path, capfd, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, name, content.encode())
    assert capfd.readouterr() == ("", "")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.msh: No such file"):
        vl.Mesh.read(tmp_path / "absent.msh")
