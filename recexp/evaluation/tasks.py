"""The tasks, by the name that a spec gives."""

from recexp.evaluation.ranking import RankingTask
from recexp.evaluation.rating import RatingTask
from recexp.evaluation.task import Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (RatingTask, RankingTask)}
