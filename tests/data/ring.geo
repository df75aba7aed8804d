// A quarter of a thick cylinder. The meshes beside this file come from:
//   gmsh -2 ring.geo -format msh41 -clscale 0.6 -o ring-ascii-4.msh
//   gmsh -2 ring.geo -format msh41 -bin -order 2 -string "Mesh.RecombineAll=1;" -o ring-binary-4.msh
//   gmsh -2 ring.geo -format msh22 -order 2 -o ring-ascii-2.msh
Point(1) = {0, 0, 0};
Point(2) = {1, 0, 0, 0.2};
Point(3) = {2, 0, 0, 0.3};
Point(4) = {0, 2, 0, 0.3};
Point(5) = {0, 1, 0, 0.2};
Line(1) = {2, 3};
Circle(2) = {3, 1, 4};
Line(3) = {4, 5};
Circle(4) = {5, 1, 2};
Curve Loop(1) = {1, 2, 3, 4};
Plane Surface(1) = {1};
Physical Curve("floor") = {1};
Physical Curve("side wall") = {3};
Physical Curve("bore") = {4};
Physical Surface("ring") = {1};
Physical Surface("ring again") = {1};
