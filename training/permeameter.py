"""Rebuilds the table of simulated specimens:  ./run python training/permeameter.py"""

from umat_surrogate.core.files import write_table
from umat_surrogate.studies.permeameter import specimens
from umat_surrogate.workflows.permeability_paper import TABLE

rows = list(specimens())
write_table(TABLE, {key: [float(f"{row[key]:.8g}") for row in rows] for key in rows[0]})
