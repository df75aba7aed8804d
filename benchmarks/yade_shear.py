"""Run by YADE, for dem.py: the same packing and contact law, sheared at constant volume."""

import time

import numpy as np
from yade import Matrix3, O, utils, wrapper

rows = np.loadtxt("packing.txt")
O.periodic = True
O.cell.hSize = Matrix3(*rows[:3, :3].T.ravel())
O.materials.append(
    wrapper.FrictMat(young=70e6, poisson=0.25, frictionAngle=np.arctan(0.3), density=1)
)
O.bodies.append([utils.sphere(row[:3], row[3]) for row in rows[3:]])
O.engines = [
    wrapper.ForceResetter(),
    wrapper.InsertionSortCollider([wrapper.Bo1_Sphere_Aabb()]),
    wrapper.InteractionLoop(
        [wrapper.Ig2_Sphere_Sphere_ScGeom()],
        [wrapper.Ip2_FrictMat_FrictMat_MindlinPhys()],
        [wrapper.Law2_ScGeom_MindlinPhys_Mindlin()],
    ),
    wrapper.NewtonIntegrator(damping=0.12),
]
O.dt = 0.5 * utils.PWaveTimeStep()
O.cell.velGrad = 0.01 * Matrix3(0.5, 0, 0, 0, 0.5, 0, 0, 0, -1)  # an inertial number of 1e-3
steps = 4_000_000 // len(O.bodies)
O.run(steps // 5, True)
start = time.perf_counter()
O.run(steps, True)
print("RATE", steps * len(O.bodies) / (time.perf_counter() - start))
