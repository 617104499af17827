"""The run folder: plain files that outlive the run."""
