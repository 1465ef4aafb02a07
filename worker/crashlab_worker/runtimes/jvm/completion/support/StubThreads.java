import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Runs the report's statements on pool threads. */
final class StubThreads {
    interface Work {
        void run() throws Throwable;
    }

    /** Runs `work` once on each thread. A fixed pool starts a thread for each task, and keeps them all alive. */
    static void runInTurn(int threadCount, Work work) {
        ExecutorService pool = Executors.newFixedThreadPool(threadCount);
        for (int index = 0; index < threadCount; index++) {
            submitWork(pool, work).join();
        }
        pool.shutdown();
    }

    static void runConcurrently(int threadCount, Work work) {
        ExecutorService pool = Executors.newFixedThreadPool(threadCount);
        List<CompletableFuture<Void>> futures = new ArrayList<>();
        for (int index = 0; index < threadCount; index++) {
            futures.add(submitWork(pool, work));
        }
        futures.forEach(CompletableFuture::join);
        pool.shutdown();
    }

    private static CompletableFuture<Void> submitWork(ExecutorService pool, Work work) {
        Runnable task = () -> {
            try {
                work.run();
            } catch (Throwable error) {
                throw new CompletionException(error);
            }
        };
        return CompletableFuture.runAsync(task, pool);
    }
}
