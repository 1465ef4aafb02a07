package crashlab;

/** Executes one kind of job. The runner instantiates the public class that a job's `task_class` names. */
interface Task {
    /** Returns normally if the job passed. Throws InvalidCaseException if the case cannot be executed. */
    void run(Json job) throws Throwable;
}
