"""The stated limits. Each is far above real use, and is checked before any work starts."""

MAX_GROUPS = 100_000
MAX_COLUMNS = 2_000
MAX_LEVELS = 20_000  # of a model's largest factor, which is not held as columns
MAX_CLASSES = 1_000
MAX_TESTED_CLASSES = 30
MAX_CELLS = 2_000  # groups times classes
MAX_TOTAL_WEIGHT = 2**53  # beyond it, a float cannot count one by one
MAX_RESAMPLES = 10**7
MAX_REPLICATIONS = 10**12
MAX_SIMULATED_CELLS = 2 * 10**9  # rows times columns of one simulated data set
MAX_STUDY_ROWS = 100_000  # of a study's table
MAX_STUDY_FILE_BYTES = 1_000_000
MAX_EXPRESSION_LENGTH = 100_000  # in characters; also of a scenario's formula
MAX_EXPRESSION_DEPTH = 250
MAX_PROGRAM_STEPS = 50_000  # operations in all of a scenario's expressions
