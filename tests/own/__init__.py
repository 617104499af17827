"""Games, protocols and learners as users would write them, the faulty ones included."""
