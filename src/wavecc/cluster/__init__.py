"""Running units' jobs on a Dask cluster. Only `client` and `tasks` import Dask."""
