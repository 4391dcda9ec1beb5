"""The parts of the readers: common columns, labelled fractions, and the small tables beside a time course."""
