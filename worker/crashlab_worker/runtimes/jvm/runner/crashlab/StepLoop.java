package crashlab;

import java.util.concurrent.CountDownLatch;

/** Executes a model's or an op's step `steps` times on each of `concurrency` threads. */
final class StepLoop {
    private static final int MAX_STEP_EVENTS = 500;

    interface Step {
        void runStep(long stepIndex) throws Exception;
    }

    static void runSteps(Json job, Step step) throws Exception {
        Events.emitPhase("run");
        int threadCount = (int) job.get("concurrency").asLong();
        if (threadCount == 1) {
            repeatStep(job, step, true);
            return;
        }
        CountDownLatch startLatch = new CountDownLatch(threadCount);
        Thread[] otherThreads = new Thread[threadCount - 1];
        for (int index = 0; index < otherThreads.length; index++) {
            otherThreads[index] = new Thread("caller-" + (index + 1)) {
                @Override
                public void run() {
                    repeatStepOrHalt(job, step, startLatch, false);
                }
            };
            otherThreads[index].start();
        }
        repeatStepOrHalt(job, step, startLatch, true);
        for (Thread thread : otherThreads) {
            thread.join();
        }
    }

    private static void repeatStepOrHalt(Json job, Step step, CountDownLatch startLatch, boolean emitsEvents) {
        try {
            startLatch.countDown();
            startLatch.await();
            repeatStep(job, step, emitsEvents);
        } catch (Throwable error) {
            Runner.haltWithError(Thread.currentThread(), error);
        }
    }

    private static void repeatStep(Json job, Step step, boolean emitsEvents) throws Exception {
        long stepCount = job.get("steps").asLong();
        long stepsPerEvent = Math.max(1, stepCount / MAX_STEP_EVENTS);
        for (long finishedSteps = 1; finishedSteps <= stepCount; finishedSteps++) {
            step.runStep(finishedSteps - 1);
            if (emitsEvents && (finishedSteps % stepsPerEvent == 0 || finishedSteps == stepCount)) {
                if (job.get("collect_garbage").isTrue()) {
                    MemoryMonitor.collectGarbage();
                }
                Events.emitStep(finishedSteps, MemoryMonitor.getResidentBytes());
            }
        }
    }
}
