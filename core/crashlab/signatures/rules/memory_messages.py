"""Messages of allocators, heap checks, OOM killers and job schedulers."""

from crashlab.patterns.rule_types import MessageSource, MessageTable, Rank, Rule, SizePattern

_SIZE = r"(?P<size>\d{1,20}(?:\.\d{1,9}|\.(?= [KMGTPE]iB))?(?: ?[KMGTPE]i?B?\b)?)"

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("java heap", "heap_oom", Rank.CAUSE, "heap space|gc overhead|exceeds vm limit|metaspace|permgen",
             r"Java heap space|GC overhead limit exceeded|Requested array size exceeds VM limit"
             r"|(?<=OutOfMemoryError: )(?:Metaspace|PermGen space)"),
        Rule("java heap", "heap_oom", Rank.CAUSE, "due to java.lang.outofmem|thrown from the uncaught",
             r"(?:Terminating|Aborting) due to java\.lang\.OutOfMemoryError: (?P<message>.*)"
             r"|OutOfMemoryError thrown from the UncaughtExceptionHandler", MessageSource.FATAL_MESSAGE),
        Rule("android heap", "heap_oom", Rank.CAUSE, "byte allocation with",
             r"Failed to allocate a \d+ byte allocation with"),
        Rule("java off-heap", "host_oom", Rank.CAUSE, "direct buffer|native thread|map failed|out of swap",
             r"(?<=OutOfMemoryError: )(?:Direct buffer memory|Cannot reserve \d+ bytes|Map failed"
             r"|unable to create (?:new )?native thread|requested \d+ bytes)"),
        Rule("java out of memory", "heap_oom", Rank.KILLED, "outofmemoryerror",
             r"java\.lang\.OutOfMemoryError(?P<message>)"),
        Rule("jvm out of native memory", "host_oom", Rank.CAUSE,
             "native memory allocation|insufficient memory",
             r"Native memory allocation \(\w+\) failed to"
             r"|There is insufficient memory for the Java Runtime(?!.*\n.*Native memory)", MessageSource.JVM),
        Rule("jvm out of native memory", "host_oom", Rank.FAULT, "out of memory error (",
             r"# +Out of Memory Error \((?P<message>)", MessageSource.JVM),
        Rule("jvm could not start", "host_oom", Rank.CAUSE, "could not reserve|commit_memory",
             r"Could not reserve enough space for|os::commit_memory\(.*failed", MessageSource.FATAL_MESSAGE),
        Rule("c++ allocation", "host_oom", Rank.CAUSE, "bad_alloc|bad alloc",
             r"(?P<message>(?:std::|St9)?bad_alloc\b|\bbad allocation\b)"),
        Rule("python allocation", "host_oom", Rank.CAUSE, "memoryerror",
             r"(?-i:\b(?:_Array)?MemoryError)(?:: ?|[`\"]*$)(?P<message>.*)"),
        Rule("numpy allocation", "host_oom", Rank.CAUSE, "unable to allocate",
             r"Unable to allocate (?:[\d.]+ \w+ for an )?array with shape"),
        Rule("system allocation", "host_oom", Rank.FAULT,
             "cannot allocate memory|paging file is too small|not enough memory resources|e_outofmemory"
             "|1455|outofmemoryexception|aborted(oom",
             r"(?<=[:\]] |.['(])Cannot allocate memory(?! in static TLS)|The paging file is too small"
             r"|Not enough memory resources are available|E_OUTOFMEMORY|\[WinError 1455\]"
             r"|(?:error code:|os error) <?1455\b|System\.OutOfMemoryException|Aborted\(OOM\)"),
        Rule("library allocation", "host_oom", Rank.CAUSE,
             "libgomp: out|openblas|llvm error: out|thread-local data|omp: error #34|can't allocate region",
             r"libgomp: Out of memory|OpenBLAS.{0,20}(?:malloc failed|Memory allocation (?:still )?failed)"
             r"|LLVM ERROR: out of memory|cannot allocate memory for thread-local data|can't allocate region",
             MessageSource.FATAL_MESSAGE),
        Rule("failed allocation", "host_oom", Rank.KILLED, "allocate|allocation",
             r"(?:(?<=Error: )|(?<=Exception: ))(?:(?:Failed|Unable) to|Can(?:no|')t|Could not) allocate\b"
             r"(?! .{0,60}on device)"
             r"|\bmemory allocation of \d+ bytes failed"),
        Rule("kernel oom killer", "oom_killed", Rank.CAUSE,
             "oom-kill|oom_kill|oomkill|oom_reaper|kill process|killed process|oom_score_adj",
             r"(?P<message>)(?:invoked oom-killer|oom-kill:|oom[-_]kill events?|OOMKilled(?!\"?[:=] ?false)"
             r"|oom_reaper|out of memory: Kill(?:ed)? process|Killed process \d+"
             r"|total_vm +rss .*oom_score_adj)",
             MessageSource.EXTERNAL),
        Rule("scheduler memory limit", "oom_killed", Rank.FAULT,
             "memory limit|low on memory|all available ram|more memory than is available"
             "|: out of memory|resource_type_memory|to memory issue",
             r"(?P<message>)(?:Exceeded (?:job|step) memory limit|killed by YARN for exceeding"
             r"|running beyond \w+ memory limits|killed due to the node running low on memory"
             r"|crashed after using all available RAM|tried to allocate more memory than is available"
             r"|\btasks? [\d,-]+: Out Of Memory|RESOURCE_TYPE_MEMORY|Terminated due to memory issue)",
             MessageSource.EXTERNAL),
        Rule("glibc heap check", "heap_corruption", Rank.ROOT_CAUSE,
             "double free|corrupted |free(): |alloc(): |_chunk(): |consolidate|tcache_|alloc: |_free: "
             "|fatal glibc error",
             r"\b(?:double free or corruption|corrupted (?:size vs\.? ?prev.size|double-linked list)"
             r"|(?:free|malloc|realloc|munmap_chunk|mremap_chunk|malloc_consolidate|tcache_thread_shutdown)"
             r"(?:\(\))?: (?:invalid|corrupted|double free|unaligned|memory corruption|smallbin|largebin"
             r"|unsorted|mismatching|too many chunks)|(?:sysmalloc|_int_malloc|_int_free): Assertion"
             r"|Fatal glibc error: malloc)",
             MessageSource.FATAL_MESSAGE),
        Rule("allocator heap check", "heap_corruption", Rank.ROOT_CAUSE,
             "being freed|freed object|heap corruption detected|free invalid pointer|scudo error|sanitizer:"
             "|heap has been corrupted|corruption of free|malloc: |heappointer|address specified to rtl",
             r"pointer being (?:freed|realloc'd) was not allocated|incorrect checksum for freed object"
             r"|(?<=malloc: )(?:\*\*\* error for object \w+: (?!pointer being|incorrect checksum)"
             r"|\w+ \w+ corrupted)"
             r"|_CrtIsValidHeapPointer|Invalid address specified to Rtl\w+Heap"
             r"|Heap corruption detected"
             r"|Attempt to free invalid pointer|Scudo ERROR: (?:corrupted|invalid)|A heap has been corrupted"
             r"|(?<=Sanitizer: )(?:heap-buffer-overflow|heap-use-after-free|attempting (?:double-)?free)",
             MessageSource.FATAL_MESSAGE),
        Rule("allocator gave up", "heap_corruption", Rank.FAULT, "malloc_printerr|__libc_message",
             r"(?P<message>)(?:\bmalloc_printerr \(|__libc_message\b.*\n.* _int_(?:free|malloc|realloc) \()",
             MessageSource.EXTERNAL),
    ),
    size_patterns=(
        SizePattern("alloc|mmap", rf"(?:tried|trying|failed|unable|not|n't) (?:to )?(?:allocate"
                    rf"|mmap) (?:an? )?\[?{_SIZE}(?! \+)(?!\d)"),
        SizePattern("failed to map|reserve|allocating|allocation of",
                    rf"(?:failed to map|Cannot reserve|Out of memory allocating|memory allocation of) {_SIZE}"),
    ),
)
# fmt: on
