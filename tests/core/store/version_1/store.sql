BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE chunks (
	run_id TEXT NOT NULL, 
	shelf TEXT NOT NULL, 
	name TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run_id, shelf, name, position)
);
CREATE TABLE crash_keys (
	"key" TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY ("key", fingerprint)
);
INSERT INTO "crash_keys" VALUES('w torch','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w wrap','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w 6591da33512bedfe26fc','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w impl','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w native','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w segmentation','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w functor','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w pytorch','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w 1','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w in','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w call','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w v1','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('k frame:c94cdbeba553d2c3','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w 2','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w access','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('k frame:417c505e71b84d50','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w libtorch','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w template','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w nn','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w functional','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('k op:d7cb810e773d0967','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w cpu','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w c10','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w kernel','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w loss','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('k frame:09a43e41490a6b0c','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w so','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w fault','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w unboxed','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('k frame:2621b539e21ddf82','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w 5','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w at','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w violation','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w ctc','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w access','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w 31fadcabde26fe7eb0bf','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w torch','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w nn','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w functional','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w py','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w loss','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w segmentation','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w fault','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w pytorch','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w 5','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w 1','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w in','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w violation','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w ctc','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w v1','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('k frame:c94cdbeba553d2c3','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w 2','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w again','v1-6591da33512bedfe26fc');
INSERT INTO "crash_keys" VALUES('w again','v1-31fadcabde26fe7eb0bf');
INSERT INTO "crash_keys" VALUES('w access','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('k frame:acd4e482d8425a2f','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w onnxruntime','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w e2c54f97d4d1c21ef465','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w string','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w segfault','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w libc','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w 6','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w so','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('k frame:18179a9f282f03dd','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w segmentation','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w fault','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w 1','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w at','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w in','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w 19','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w unix64','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w int','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w violation','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w ffi','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w call','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w v1','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w 2','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w 5187e99a877e181a808a','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w 3','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w b935acec45d92198c69a','v1-e2c54f97d4d1c21ef465');
INSERT INTO "crash_keys" VALUES('w indexerror','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w onnxruntime','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w index','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w of','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w out','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w py','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w list','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w module','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('k message:76f25d17397a1825','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w error','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w 1','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w 19','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w repro','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w range','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w exception','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w 5053beb1e3358dd561b9','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w v1','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w 2','v1-5053beb1e3358dd561b9');
INSERT INTO "crash_keys" VALUES('w has','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w onnxruntime','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w expired','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w rows','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w py','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('k message:2c502db053ae38a5','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w module','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w a286207baffad244f010','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w 1','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w valueerror','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w 19','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w repro','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w batch','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w exception','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w no','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w the','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w v1','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w 2','v1-a286207baffad244f010');
INSERT INTO "crash_keys" VALUES('w has','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w onnxruntime','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w expired','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w another','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w cca81cf2c107ceed79af','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w py','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('k message:cee0dd6ab051918e','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w module','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w partly','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w mask','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w 1','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w valueerror','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w 19','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w repro','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w exception','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w shape','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w the','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w v1','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w 2','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w kept','v1-cca81cf2c107ceed79af');
INSERT INTO "crash_keys" VALUES('w access','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w function','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w libnd4jcpu','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w handler','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w 3abc74f6eab70d53dbf2','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w dl4j','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w so','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w segmentation','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w fault','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w invoke','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w m','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w std','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w in','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w violation','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w gather','v1-3abc74f6eab70d53dbf2');
INSERT INTO "crash_keys" VALUES('w v1','v1-3abc74f6eab70d53dbf2');
CREATE TABLE crashes (
	fingerprint TEXT NOT NULL, 
	state TEXT NOT NULL, 
	merged_into TEXT, 
	fixed_in TEXT, 
	kind TEXT NOT NULL, 
	framework TEXT, 
	count INTEGER NOT NULL, 
	runs INTEGER NOT NULL, 
	reports INTEGER NOT NULL, 
	first_seen DOUBLE NOT NULL, 
	last_seen DOUBLE NOT NULL, 
	latest_run TEXT, 
	versions TEXT NOT NULL, 
	signature TEXT NOT NULL, 
	PRIMARY KEY (fingerprint)
);
INSERT INTO "crashes" VALUES('v1-6591da33512bedfe26fc','fixed',NULL,'2.6.0','access_violation','pytorch',2,2,0,1799556948.4751337,1799556953.0587306,'a6e0b1d428242cd5b656','["2.5.1"]','{"kind": "access_violation", "title": "Segmentation fault in torch.nn.functional.ctc_loss", "fingerprint": "v1-6591da33512bedfe26fc", "status": "SIGSEGV", "op": "torch.nn.functional.ctc_loss", "module": "libtorch_cpu.so", "message": null, "frames": ["at::native::ctc_loss_cpu_template", "at::native::ctc_loss_cpu", "c10::impl::wrap_kernel_functor_unboxed_::call", "at::_ops::_ctc_loss::redispatch", "torch::autograd::VariableType::_ctc_loss", "at::_ops::_ctc_loss::call", "at::native::ctc_loss_impl", "at::native::ctc_loss", "at::_ops::ctc_loss_IntList::call", "torch::autograd::THPVariable_ctc_loss", "torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "exit status"}');
INSERT INTO "crashes" VALUES('v1-31fadcabde26fe7eb0bf','open',NULL,NULL,'access_violation','pytorch',2,0,2,1799556948.4751337,1799556953.0587306,NULL,'["2.5.1"]','{"kind": "access_violation", "title": "Segmentation fault in functional.ctc_loss", "fingerprint": "v1-31fadcabde26fe7eb0bf", "status": "SIGSEGV", "op": null, "module": null, "message": null, "frames": ["torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "shell message"}');
INSERT INTO "crashes" VALUES('v1-5187e99a877e181a808a','merged','v1-e2c54f97d4d1c21ef465',NULL,'access_violation','onnxruntime',1,1,0,1799556953.8530707,1799556953.8530707,'eb6b5a46227acf0b0192','["1.19.2"]','{"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-5187e99a877e181a808a", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}');
INSERT INTO "crashes" VALUES('v1-e2c54f97d4d1c21ef465','ignored',NULL,NULL,'access_violation','onnxruntime',3,3,0,1799556953.8530707,1799556955.0379801,'41459019f07502185863','["1.19.2"]','{"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-e2c54f97d4d1c21ef465", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}');
INSERT INTO "crashes" VALUES('v1-b935acec45d92198c69a','merged','v1-e2c54f97d4d1c21ef465',NULL,'access_violation','onnxruntime',1,1,0,1799556955.0379801,1799556955.0379801,'41459019f07502185863','["1.19.2"]','{"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-b935acec45d92198c69a", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}');
INSERT INTO "crashes" VALUES('v1-5053beb1e3358dd561b9','ignored',NULL,NULL,'exception','onnxruntime',2,2,0,1799556955.2985342,1799556955.4802773,'ca2cd87313f2f06852e2','["1.19.2"]','{"kind": "exception", "title": "IndexError: list index out of range", "fingerprint": "v1-5053beb1e3358dd561b9", "status": "exit 1", "op": null, "module": null, "message": "IndexError: list index out of range", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}');
INSERT INTO "crashes" VALUES('v1-a286207baffad244f010','fixed',NULL,'1.20.0','exception','onnxruntime',1,1,0,1799556955.7298741,1799556955.7298741,'cde2aa5dab15b1db3449','["1.19.2"]','{"kind": "exception", "title": "ValueError: the batch has no rows", "fingerprint": "v1-a286207baffad244f010", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the batch has no rows", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}');
INSERT INTO "crashes" VALUES('v1-cca81cf2c107ceed79af','open',NULL,NULL,'exception','onnxruntime',2,2,0,1799556955.9980729,1799556956.3214424,'1bc4f7cc62f95bcf3d9d','["1.19.2"]','{"kind": "exception", "title": "ValueError: the mask has another shape", "fingerprint": "v1-cca81cf2c107ceed79af", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the mask has another shape", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}');
INSERT INTO "crashes" VALUES('v1-3abc74f6eab70d53dbf2','ignored',NULL,NULL,'access_violation','dl4j',1,0,1,1799556956.3590112,1799556956.3590112,NULL,'[]','{"kind": "access_violation", "title": "Segmentation fault in libnd4jcpu.so", "fingerprint": "v1-3abc74f6eab70d53dbf2", "status": "SIGSEGV", "op": null, "module": "libnd4jcpu.so", "message": null, "frames": ["std::_Function_handler::_M_invoke"], "requested_bytes": null, "rule": "jvm fatal error"}');
CREATE TABLE drafts (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE events (
	number INTEGER NOT NULL, 
	run_id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	message TEXT NOT NULL, 
	PRIMARY KEY (number)
);
CREATE TABLE hooks (
	number INTEGER NOT NULL, 
	tracker TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	handled BOOLEAN NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (number)
);
CREATE TABLE pauses (
	paused_by TEXT NOT NULL, 
	PRIMARY KEY (paused_by)
);
CREATE TABLE retests (
	crash TEXT NOT NULL, 
	source_url TEXT NOT NULL, 
	case_digest TEXT NOT NULL, 
	newer TEXT NOT NULL, 
	older TEXT NOT NULL, 
	newer_run TEXT NOT NULL, 
	older_run TEXT, 
	outcome TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	PRIMARY KEY (crash, source_url, case_digest, newer)
);
INSERT INTO "retests" VALUES('v1-6591da33512bedfe26fc','','case','2.6.0','2.5.1','a6e0b1d428242cd5b656','a6e0b1d428242cd5b656','fixed',1799556953.0736885);
CREATE TABLE runs (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	public BOOLEAN NOT NULL, 
	state TEXT NOT NULL, 
	title TEXT, 
	framework TEXT, 
	version TEXT, 
	source_url TEXT, 
	idempotency_key TEXT, 
	request_digest TEXT, 
	case_digest TEXT, 
	device TEXT NOT NULL, 
	memory BIGINT NOT NULL, 
	triage TEXT, 
	turn DOUBLE NOT NULL, 
	attempt INTEGER DEFAULT '0' NOT NULL, 
	lost_attempts INTEGER DEFAULT '0' NOT NULL, 
	worker TEXT, 
	lease_until DOUBLE, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	stored_bytes BIGINT, 
	verdict TEXT, 
	result TEXT, 
	PRIMARY KEY (number)
);
INSERT INTO "runs" VALUES(1,'23c8707f63d76e9ab479','ada',0,'done','ctc_loss','pytorch','2.5.1',NULL,NULL,NULL,'1ec95f516e7e7057b5c8bcbeae5e972b3c4d86a0c4fb6213078e2ed6f17d9606','cpu',0,NULL,1799556948.4537509,1,0,'test-worker',1799557548.4700158,1799556948.4537509,1799556948.4700158,1799556948.473999,NULL,'reproduced','{"verdict": "reproduced", "match": "exact", "summary": "Reproduced on PyTorch 2.5.1: Segmentation fault in torch.nn.functional.ctc_loss.", "signature": {"kind": "access_violation", "title": "Segmentation fault in torch.nn.functional.ctc_loss", "fingerprint": "v1-6591da33512bedfe26fc", "status": "SIGSEGV", "op": "torch.nn.functional.ctc_loss", "module": "libtorch_cpu.so", "message": null, "frames": ["at::native::ctc_loss_cpu_template", "at::native::ctc_loss_cpu", "c10::impl::wrap_kernel_functor_unboxed_::call", "at::_ops::_ctc_loss::redispatch", "torch::autograd::VariableType::_ctc_loss", "at::_ops::_ctc_loss::call", "at::native::ctc_loss_impl", "at::native::ctc_loss", "at::_ops::ctc_loss_IntList::call", "torch::autograd::THPVariable_ctc_loss", "torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "exit status"}, "reported": {"kind": "access_violation", "title": "Segmentation fault in functional.ctc_loss", "fingerprint": "v1-31fadcabde26fe7eb0bf", "status": "SIGSEGV", "op": null, "module": null, "message": null, "frames": ["torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "shell message"}, "stack": [], "missing": [], "differences": ["the data was synthetic"], "inferred": [], "cpu_result": null, "environment": {"framework": "pytorch", "version": "2.5.1", "build": null, "runtime": "3.12", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 4294967296, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["filelock==3.16.1", "fsspec==2024.10.0", "jinja2==3.1.4", "markupsafe==3.0.2", "mpmath==1.3.0", "networkx==3.4.2", "numpy==2.1.2", "nvidia-cublas-cu12==12.4.5.8", "nvidia-cuda-cupti-cu12==12.4.127", "nvidia-cuda-nvrtc-cu12==12.4.127", "nvidia-cuda-runtime-cu12==12.4.127", "nvidia-cudnn-cu12==9.1.0.70", "nvidia-cufft-cu12==11.2.1.3", "nvidia-curand-cu12==10.3.5.147", "nvidia-cusolver-cu12==11.6.1.9", "nvidia-cusparse-cu12==12.3.1.170", "nvidia-nccl-cu12==2.21.5", "nvidia-nvjitlink-cu12==12.4.127", "nvidia-nvtx-cu12==12.4.127", "setuptools==75.5.0", "sympy==1.13.1", "typing-extensions==4.12.2", "torch==2.5.1"]}, "trials": [{"outcome": "crashed", "seconds": 0.113, "peak_memory": 226635776, "status": "SIGSEGV", "purpose": null, "memory_limit": 4294967296, "memory": [[0.025, 226435072], [0.077, 226635776]]}, {"outcome": "crashed", "seconds": 0.089, "peak_memory": 226643968, "status": "SIGSEGV", "purpose": "for the native stack", "memory_limit": 4294967296, "memory": [[0.025, 226643968], [0.077, 226574336]]}], "findings": {}}');
INSERT INTO "runs" VALUES(2,'a6e0b1d428242cd5b656','ada',0,'done','ctc_loss again','pytorch','2.5.1',NULL,NULL,NULL,'1ec95f516e7e7057b5c8bcbeae5e972b3c4d86a0c4fb6213078e2ed6f17d9606','cpu',0,NULL,1799556953.0454581,1,0,'test-worker',1799557553.0510008,1799556953.0454581,1799556953.0510008,1799556953.0580015,NULL,'reproduced','{"verdict": "reproduced", "match": "exact", "summary": "Reproduced on PyTorch 2.5.1: Segmentation fault in torch.nn.functional.ctc_loss.", "signature": {"kind": "access_violation", "title": "Segmentation fault in torch.nn.functional.ctc_loss", "fingerprint": "v1-6591da33512bedfe26fc", "status": "SIGSEGV", "op": "torch.nn.functional.ctc_loss", "module": "libtorch_cpu.so", "message": null, "frames": ["at::native::ctc_loss_cpu_template", "at::native::ctc_loss_cpu", "c10::impl::wrap_kernel_functor_unboxed_::call", "at::_ops::_ctc_loss::redispatch", "torch::autograd::VariableType::_ctc_loss", "at::_ops::_ctc_loss::call", "at::native::ctc_loss_impl", "at::native::ctc_loss", "at::_ops::ctc_loss_IntList::call", "torch::autograd::THPVariable_ctc_loss", "torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "exit status"}, "reported": {"kind": "access_violation", "title": "Segmentation fault in functional.ctc_loss", "fingerprint": "v1-31fadcabde26fe7eb0bf", "status": "SIGSEGV", "op": null, "module": null, "message": null, "frames": ["torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "shell message"}, "stack": [], "missing": [], "differences": ["the data was synthetic"], "inferred": [], "cpu_result": null, "environment": {"framework": "pytorch", "version": "2.5.1", "build": null, "runtime": "3.12", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 4294967296, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["filelock==3.16.1", "fsspec==2024.10.0", "jinja2==3.1.4", "markupsafe==3.0.2", "mpmath==1.3.0", "networkx==3.4.2", "numpy==2.1.2", "nvidia-cublas-cu12==12.4.5.8", "nvidia-cuda-cupti-cu12==12.4.127", "nvidia-cuda-nvrtc-cu12==12.4.127", "nvidia-cuda-runtime-cu12==12.4.127", "nvidia-cudnn-cu12==9.1.0.70", "nvidia-cufft-cu12==11.2.1.3", "nvidia-curand-cu12==10.3.5.147", "nvidia-cusolver-cu12==11.6.1.9", "nvidia-cusparse-cu12==12.3.1.170", "nvidia-nccl-cu12==2.21.5", "nvidia-nvjitlink-cu12==12.4.127", "nvidia-nvtx-cu12==12.4.127", "setuptools==75.5.0", "sympy==1.13.1", "typing-extensions==4.12.2", "torch==2.5.1"]}, "trials": [{"outcome": "crashed", "seconds": 0.073, "peak_memory": 227602432, "status": "SIGSEGV", "purpose": null, "memory_limit": 4294967296, "memory": [[0.026, 227594240]]}, {"outcome": "crashed", "seconds": 0.083, "peak_memory": 227606528, "status": "SIGSEGV", "purpose": "for the native stack", "memory_limit": 4294967296, "memory": [[0.027, 227606528], [0.078, 227602432]]}], "findings": {}}');
INSERT INTO "runs" VALUES(3,'eb6b5a46227acf0b0192','ada',0,'done','segfault 1','onnxruntime','1.19.2',NULL,NULL,NULL,'2a3ca7502f6b5856e3e300663dd9ace58f3e3d4b969b22c742b2da811423e860','cpu',536870912,NULL,1799556953.8438792,1,0,'test-worker',1799557553.8509965,1799556953.8438792,1799556953.8509965,1799556953.8520024,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: Segmentation fault (SIGSEGV).", "signature": {"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-5187e99a877e181a808a", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.185, "peak_memory": 10117120, "status": "SIGSEGV", "purpose": null, "memory_limit": 536870912, "memory": [[0.026, 2854912], [0.085, 4747264], [0.136, 9715712]]}, {"outcome": "crashed", "seconds": 0.394, "peak_memory": 14512128, "status": "SIGSEGV", "purpose": "for the native stack", "memory_limit": 536870912, "memory": [[0.026, 3002368], [0.089, 4935680], [0.14, 10289152], [0.192, 9834496], [0.247, 11374592], [0.297, 11542528], [0.348, 12677120]]}], "findings": {}}');
INSERT INTO "runs" VALUES(4,'b2fb99c0858b6182cdb8','ada',0,'done','segfault 2','onnxruntime','1.19.2',NULL,NULL,NULL,'0968039379d1c334e4e64ab4e7c90182ab371f9f190d4ecd41afee29aab8b878','cpu',536870912,NULL,1799556954.3701193,1,0,'test-worker',1799557554.4730008,1799556954.3701193,1799556954.4730008,1799556954.4740067,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: Segmentation fault (SIGSEGV).", "signature": {"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-e2c54f97d4d1c21ef465", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.151, "peak_memory": 9900032, "status": "SIGSEGV", "purpose": null, "memory_limit": 536870912, "memory": [[0.026, 3416064], [0.076, 6529024], [0.141, 9498624]]}, {"outcome": "crashed", "seconds": 0.211, "peak_memory": 14413824, "status": "SIGSEGV", "purpose": "for the native stack", "memory_limit": 536870912, "memory": [[0.026, 3416064], [0.076, 8044544], [0.127, 11194368], [0.178, 12873728]]}], "findings": {}}');
INSERT INTO "runs" VALUES(5,'41459019f07502185863','ada',0,'done','segfault 3','onnxruntime','1.19.2',NULL,NULL,NULL,'d415be11ef873b5cdd604763434afcab90be148cae6430fa0fb521a6e0ac4249','cpu',536870912,NULL,1799556955.0331919,1,0,'test-worker',1799557555.0369887,1799556955.0331919,1799556955.0369887,1799556955.0369887,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: Segmentation fault (SIGSEGV).", "signature": {"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-b935acec45d92198c69a", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.164, "peak_memory": 10215424, "status": "SIGSEGV", "purpose": null, "memory_limit": 536870912, "memory": [[0.027, 3420160], [0.08, 5189632], [0.13, 10215424]]}, {"outcome": "crashed", "seconds": 0.237, "peak_memory": 14794752, "status": "SIGSEGV", "purpose": "for the native stack", "memory_limit": 536870912, "memory": [[0.026, 3051520], [0.091, 10240000], [0.143, 9957376], [0.195, 12292096]]}], "findings": {}}');
INSERT INTO "runs" VALUES(6,'3812d4544a691ef9beb5','ada',0,'done','index error 1','onnxruntime','1.19.2',NULL,NULL,NULL,'910a7c1a8c767bdcbf6b47e559762794a6e7438ad0211fb10006774a6fc30613','cpu',536870912,NULL,1799556955.2910147,1,0,'test-worker',1799557555.2950039,1799556955.2910147,1799556955.2950039,1799556955.2979813,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: IndexError: list index out of range.", "signature": {"kind": "exception", "title": "IndexError: list index out of range", "fingerprint": "v1-5053beb1e3358dd561b9", "status": "exit 1", "op": null, "module": null, "message": "IndexError: list index out of range", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.103, "peak_memory": 10059776, "status": "exit 1", "purpose": null, "memory_limit": 536870912, "memory": [[0.028, 3866624], [0.079, 9404416]]}], "findings": {}}');
INSERT INTO "runs" VALUES(7,'ca2cd87313f2f06852e2','ada',0,'done','index error 2','onnxruntime','1.19.2',NULL,NULL,NULL,'008635bbe9c9af6f047ebefd818ef859b0b57e71d1191be6ba8a22419e541fc6','cpu',536870912,NULL,1799556955.4763546,1,0,'test-worker',1799557555.4789901,1799556955.4763546,1799556955.4789901,1799556955.479996,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: IndexError: list index out of range.", "signature": {"kind": "exception", "title": "IndexError: list index out of range", "fingerprint": "v1-5053beb1e3358dd561b9", "status": "exit 1", "op": null, "module": null, "message": "IndexError: list index out of range", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.091, "peak_memory": 9969664, "status": "exit 1", "purpose": null, "memory_limit": 536870912, "memory": [[0.026, 3575808], [0.08, 9490432]]}], "findings": {}}');
INSERT INTO "runs" VALUES(8,'cde2aa5dab15b1db3449','ada',0,'done','expired','onnxruntime','1.19.2',NULL,NULL,NULL,'30e2ba1db74f4d9668066939e999a77c9f7ff488b262df348b879ea68b16c40f','cpu',536870912,NULL,1799556955.7189469,1,0,'test-worker',1799557555.7219982,1799556955.7189469,1799556955.7219982,1799556955.7289987,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: ValueError: the batch has no rows.", "signature": {"kind": "exception", "title": "ValueError: the batch has no rows", "fingerprint": "v1-a286207baffad244f010", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the batch has no rows", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.114, "peak_memory": 10223616, "status": "exit 1", "purpose": null, "memory_limit": 536870912, "memory": [[0.026, 3510272], [0.076, 9404416]]}], "findings": {}}');
INSERT INTO "runs" VALUES(9,'b64ba17d109785173758','ada',0,'done','partly expired','onnxruntime','1.19.2',NULL,NULL,NULL,'42d17e749ce70beca6038e5d920e3a2c150c997aeaa01f4f59798dc8f1b84710','cpu',536870912,NULL,1799556955.9874203,1,0,'test-worker',1799557555.9920027,1799556955.9874203,1799556955.9920027,1799556955.9969916,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: ValueError: the mask has another shape.", "signature": {"kind": "exception", "title": "ValueError: the mask has another shape", "fingerprint": "v1-cca81cf2c107ceed79af", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the mask has another shape", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.108, "peak_memory": 10289152, "status": "exit 1", "purpose": null, "memory_limit": 536870912, "memory": [[0.026, 3588096], [0.08, 10289152]]}], "findings": {}}');
INSERT INTO "runs" VALUES(10,'1bc4f7cc62f95bcf3d9d','ada',0,'done','partly kept','onnxruntime','1.19.2',NULL,NULL,NULL,'4bb9238c01bac1a597b15306755fec03b59ceb2f416ca9d0b8021a1f25105459','cpu',536870912,NULL,1799556956.3152125,1,0,'test-worker',1799557556.3199832,1799556956.3152125,1799556956.3199832,1799556956.3209891,NULL,'crashed','{"verdict": "crashed", "match": null, "summary": "Crashed on ONNX Runtime 1.19.2: ValueError: the mask has another shape.", "signature": {"kind": "exception", "title": "ValueError: the mask has another shape", "fingerprint": "v1-cca81cf2c107ceed79af", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the mask has another shape", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}, "reported": null, "stack": [], "missing": [], "differences": [], "inferred": [], "cpu_result": null, "environment": {"framework": "onnxruntime", "version": "1.19.2", "build": null, "runtime": "3.11", "os": "linux", "wine": null, "device": "cpu", "gpu": null, "gpu_memory": null, "cpu": "AMD EPYC (AVX2)", "sandbox": "bubblewrap", "memory_cap": "cgroup v1", "limits": {"memory": 536870912, "timeout": 120.0, "heap": null, "off_heap": null, "gpu_memory": null, "shm": 268435456, "cpus": null}, "packages": ["coloredlogs==15.0.1", "flatbuffers==24.3.25", "humanfriendly==10.0", "mpmath==1.3.0", "numpy==2.1.1", "packaging==24.1", "protobuf==5.28.0", "sympy==1.13.3", "onnxruntime==1.19.2"]}, "trials": [{"outcome": "crashed", "seconds": 0.16, "peak_memory": 9687040, "status": "exit 1", "purpose": null, "memory_limit": 536870912, "memory": [[0.029, 3006464], [0.081, 5419008], [0.132, 9498624]]}], "findings": {}}');
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	token_digest TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE sightings (
	number INTEGER NOT NULL, 
	origin TEXT NOT NULL, 
	role TEXT NOT NULL, 
	crash TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	fingerprint_version INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	public BOOLEAN NOT NULL, 
	run_id TEXT, 
	source_url TEXT, 
	title TEXT, 
	framework TEXT, 
	version TEXT, 
	os TEXT, 
	seen_at DOUBLE NOT NULL, 
	signature TEXT NOT NULL, 
	evidence BLOB, 
	case_digest TEXT, 
	PRIMARY KEY (number)
);
INSERT INTO "sightings" VALUES(1,'23c8707f63d76e9ab479','run','v1-6591da33512bedfe26fc','v1-6591da33512bedfe26fc',1,'ada',0,'23c8707f63d76e9ab479',NULL,'ctc_loss','pytorch','2.5.1','linux',1799556948.4751337,'{"kind": "access_violation", "title": "Segmentation fault in torch.nn.functional.ctc_loss", "fingerprint": "v1-6591da33512bedfe26fc", "status": "SIGSEGV", "op": "torch.nn.functional.ctc_loss", "module": "libtorch_cpu.so", "message": null, "frames": ["at::native::ctc_loss_cpu_template", "at::native::ctc_loss_cpu", "c10::impl::wrap_kernel_functor_unboxed_::call", "at::_ops::_ctc_loss::redispatch", "torch::autograd::VariableType::_ctc_loss", "at::_ops::_ctc_loss::call", "at::native::ctc_loss_impl", "at::native::ctc_loss", "at::_ops::ctc_loss_IntList::call", "torch::autograd::THPVariable_ctc_loss", "torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "exit status"}',X'7801BD554B4F1B3110FE2BD69E4022FB4AB29B44552F08506F95907A8A64CDDAE38D8BD75EF9418910FFBD76023404445509BAA7F5378F6F5E1EDF6726F831F86C45B24BF0A0C8F7ADDF184DD05A6357E41AFB01B5072F23262028BFD66B7D1EAC8D28F11B8BC0497957C6AF158BBAAA970BD1CE4A723218E7894596D418284584B4CE9FAED69A904BA990ACB38201DB60E18D516C0352BB62DC7A63D966524FE6936AB2E0555B0113D074F342C92E896368D3BCAA0B273D4E466037D0A38B2EA255A175218266295450F9B85D676744498D645A364B2235619E51659CFB5B0C91646283D66827000DCC1B2CF90C45C12CB88D828EEE854FE1168F4717BA9FC8BC3BA4AECA3A310B637F81E5FF9178BACBD8791C3F903416E639D9E8F945A6B326254A2D8E087148DEEFF23F54F83DCEAA4D9CB1FC3425FA917D3D601DE2681EB6B4DD91A619A08F1DFF9C6C8F79A73B5E87F6163F87D079B0FE30D36A9ECAFB65303C28FC9A2EFEC59D47EDD22ED8836E457418C66D4E99B198D3212E0809D6C2968601FCE6EC511CAF21A83EDF83747F3A23BB6B9BD3F33F7F39E55B0D83C92178D35BE0D1EF30C67561DFD0C15B50545818F00D611FE27D736F088297EA052E843F543B0E2EA71AE374F1431DAD0F4F6E04EB5EC4E0466412D453F616343743AAD1309868BA2FD923DA494F7B8CBB0662398E64B4334173E4546A8F3DDA18F70B5B3AF86AB99CB647F0E093EF23908E1BA9CCDD2B94F5CDEC187482BD069F832427DEC4976245EAFA74ADE392CDE2E4F8E0E21B729F39D9C756A7E7E4FADBD5F5C5D58F24678663847450EA211DD31EA522B67567932063067A2395421EF504A854CF6C54C0925DB61F14ADF383FDFEB4CC937F63652F75D2ACCA72C1195BCC6A56CECA254CA76DBD6C965D537535EB16EDB269E728BA66CED9AC6C2B262ADE95BC0551B192555DB5F3A6693F86A7381E7E0392F1831D','1ec95f516e7e7057b5c8bcbeae5e972b3c4d86a0c4fb6213078e2ed6f17d9606');
INSERT INTO "sightings" VALUES(2,'23c8707f63d76e9ab479','report','v1-31fadcabde26fe7eb0bf','v1-31fadcabde26fe7eb0bf',1,'ada',0,'23c8707f63d76e9ab479',NULL,'ctc_loss','pytorch','2.5.1',NULL,1799556948.4751337,'{"kind": "access_violation", "title": "Segmentation fault in functional.ctc_loss", "fingerprint": "v1-31fadcabde26fe7eb0bf", "status": "SIGSEGV", "op": null, "module": null, "message": null, "frames": ["torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "shell message"}',X'7801458F4F6BC3300CC5BF8AF069836DCEFEB0AEB90E7A1EEC1A089AAB24A68A6C6C79AC947EF7298731DDDE4F4FD2D3C5A5A6B9A9EBC11D5091E1E3AC4B12A05252E9E193E6954451A3B1091BEB2083BCB7528C822E85F008DD4F67B59BBEE8E9B87F7BDCBD7470B3A6AA50286CB680CC30C552F5B61F04E0109960703E65F524DFBE46A5FB8CE1843355AFA984C58BF8A949D8EE223FE4F3E0EE80A3103C77AF7B880241C3C8A9D62D8FF55CB590ADDA1FD2984D87827519273BB5C1CBD5504AEB788ACC743432215732981903FD8FA512E728A6DDB634C938E7F6E7BEFE02A3E16612','1ec95f516e7e7057b5c8bcbeae5e972b3c4d86a0c4fb6213078e2ed6f17d9606');
INSERT INTO "sightings" VALUES(3,'a6e0b1d428242cd5b656','run','v1-6591da33512bedfe26fc','v1-6591da33512bedfe26fc',1,'ada',0,'a6e0b1d428242cd5b656',NULL,'ctc_loss again','pytorch','2.5.1','linux',1799556953.0587306,'{"kind": "access_violation", "title": "Segmentation fault in torch.nn.functional.ctc_loss", "fingerprint": "v1-6591da33512bedfe26fc", "status": "SIGSEGV", "op": "torch.nn.functional.ctc_loss", "module": "libtorch_cpu.so", "message": null, "frames": ["at::native::ctc_loss_cpu_template", "at::native::ctc_loss_cpu", "c10::impl::wrap_kernel_functor_unboxed_::call", "at::_ops::_ctc_loss::redispatch", "torch::autograd::VariableType::_ctc_loss", "at::_ops::_ctc_loss::call", "at::native::ctc_loss_impl", "at::native::ctc_loss", "at::_ops::ctc_loss_IntList::call", "torch::autograd::THPVariable_ctc_loss", "torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "exit status"}',X'7801BD555B6BDB3014FE2BC24F2D34BE25B1E330F652DAB2B741614F01712C1D3B5A65C9E8D23594FEF74949D32569E918B4F393F59DCB776E3A7A4CB477A377C99224D7E04092EF1BB7D68AA031DA2CC92DF6032A074E04AC032FDD4AADD4A53726A0C4AD0D0227F9431EBEBA6BDB265FB4B37A9693B3415B470CB2A8C6404AD20963DDF972A508B91612C92AC918B035664E6BC9D62094CDC68DD386AD27E5643E29260B5ED405B00EAA769E49D14671086D9A16656685C3C908EC0E7AB4C145B0CA94CA3AAF580C15643A6E56C90591422199E655438422CC312AB5B57F8B21904C8C570ACD04A0827985399F61973103762DA1A53BE13EDCECF9687DFB1399B387D4455E46E64E9B5F60F87F249E6E33B60EC70F240D85794936783ECA7456C544A9C111210CC9FB5DFE870ABFC759D49133949FC6443FB2AF07AC4318CDC396D65BD23803F4B9E39F93ED29EF74CB6BD1DCE3E7105A07C61D665ACC6379BF0C9A7B895FE3C5BF7A70A86CDC053BD02E89F2C3B84929D306533A840521C018D8503F805B5F3C8BC33504D9A73B90EE4E17647B6D537AF9E72FA57CA360D02978A77B033CF81DC6B02ECC1B3A780F927606067C43D8FB70DFEC1B02EF843CC2BBCE1DAA9D0697528561BAF8A18E5287273B82B14731D8119900B9CFDE80E27A88351A061D4C77257B465BE1688F61D74028C7898CB6DA2B8E9C0AE5B04713E23EB2A5832B9A665A9FC0838BBE4F403AAE85D40FAF50D657B353D076EC35F8122439733ABC144B5296E72B15966C1226C7791BDE90C7C48A3EB43A3E27B7DF6E6EAF6E7E4439D31C03A4BC944FF118F728ED425BB73611D27AA077424AE441AF0319EB998C1258B44B7683A2547AB0DFF7CB3CFAD746F44245CD22CF179CB1C5AC64F92C6F603AADCBA66ADAAA684BD62EEAA6AAE7D8B5D59CB3595E17AC2B789BF31ABA82E5AC688BAD3745FBD1EFE378FA0DE5ED8374','1ec95f516e7e7057b5c8bcbeae5e972b3c4d86a0c4fb6213078e2ed6f17d9606');
INSERT INTO "sightings" VALUES(4,'a6e0b1d428242cd5b656','report','v1-31fadcabde26fe7eb0bf','v1-31fadcabde26fe7eb0bf',1,'ada',0,'a6e0b1d428242cd5b656',NULL,'ctc_loss again','pytorch','2.5.1',NULL,1799556953.0587306,'{"kind": "access_violation", "title": "Segmentation fault in functional.ctc_loss", "fingerprint": "v1-31fadcabde26fe7eb0bf", "status": "SIGSEGV", "op": null, "module": null, "message": null, "frames": ["torch/nn/functional.py:ctc_loss"], "requested_bytes": null, "rule": "shell message"}',X'7801458F4F6BC3300CC5BF8AF069836DCEFEB0AEB90E7A1EEC1A089AAB24A68A6C6C79AC947EF7298731DDDE4F4FD2D3C5A5A6B9A9EBC11D5091E1E3AC4B12A05252E9E193E6954451A3B1091BEB2083BCB7528C822E85F008DD4F67B59BBEE8E9B87F7BDCBD7470B3A6AA50286CB680CC30C552F5B61F04E0109960703E65F524DFBE46A5FB8CE1843355AFA984C58BF8A949D8EE223FE4F3E0EE80A3103C77AF7B880241C3C8A9D62D8FF55CB590ADDA1FD2984D87827519273BB5C1CBD5504AEB788ACC743432215732981903FD8FA512E728A6DDB634C938E7F6E7BEFE02A3E16612','1ec95f516e7e7057b5c8bcbeae5e972b3c4d86a0c4fb6213078e2ed6f17d9606');
INSERT INTO "sightings" VALUES(5,'eb6b5a46227acf0b0192','run','v1-e2c54f97d4d1c21ef465','v1-5187e99a877e181a808a',1,'ada',0,'eb6b5a46227acf0b0192',NULL,'segfault 1','onnxruntime','1.19.2','linux',1799556953.8530707,'{"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-5187e99a877e181a808a", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}',X'7801B592416FDC201085FF0AF2A995BAB131666DAFAA5EAA26CAADD24A3D594218061B158305B8CA2ACA7F2F6C36CAEE21C7F8C67BF3FC0DC33C176E8BEB168B032AEE79E406FD3EC5D95904DE3B7F40479816B091479D34C53713073BD89F9BF7494571F6C025AA9EAAF4B50A04ED2A3CB64D85BE2C2E44E441E432C18D414AFB10BF1E068BD0BD368086A2145CCC5046E78C98B9B6A15CCFEC1DD961BCEB2921B46BF6B4AE6569F47831C91DC6A588A71542C998B63A3276B79E86E21B32DA02A2B847DAA210BDB613E3A9DD775E5CD6C40C507A58BDBB4ED539F37D717233F0E33AF2518B7EB316FCAEC5A21535553D85BA149E87D9F091BD9A9786CBCB2908AFD7780D255DA6269BBD7A9FC35DD2646FA8F43C1FF0FFE0738021727F734F7C26BE4F373D55918AE216D2D63D17414F969BBC80C7C787E3AF873FD9174E4292EC66CC4B3EE6D13295F6E69CC992730BFBAB8D0199EA14370192B81A2EDE72B9C6EB49DBFCEB964387F1A824D0BD1A9B462A01FB5AD442D5AD6A1AD236755F4952E1BE27CD58A906D3712F494BBB76248A56B92767D9B46E6FB497FF40D114AC','2a3ca7502f6b5856e3e300663dd9ace58f3e3d4b969b22c742b2da811423e860');
INSERT INTO "sightings" VALUES(6,'b2fb99c0858b6182cdb8','run','v1-e2c54f97d4d1c21ef465','v1-e2c54f97d4d1c21ef465',1,'ada',0,'b2fb99c0858b6182cdb8',NULL,'segfault 2','onnxruntime','1.19.2','linux',1799556954.4744902,'{"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-e2c54f97d4d1c21ef465", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}',X'7801B592416FDC201085FF0AF2A995BAB1C1C6D8ABAA97AA897AABB4524F961086B18D8AC1025C7515E5BF17361B6573C831BEF1DE3C7FC3308F85DBE3B6C7E2888A7B118541BFCE71711681F7CE1FD109E6156C1451276D12BB89831DECF7DDFBA4A2B878100A55FFAAF4B189A8A66971C39A0A7D5A5D88C883CC6552188326ED43FC7C1C2C42F7DA001A8A520AB940199D337211DA8672BBB00FF501E3434FEB9A764D4B0951A5D1E3D5ACEF302E653C6F104ACEB5D591F3BBED3C145F90D11610C53DD21685E8B59DB948EDBEF2E2BA256680D2C3E6DD6D8AE4CCD7D5A9DDC0B7DBC87B2DFADD5AF007862593844E3D05524A2FC262C4C89FCD6BC3E5F514A4D75BBC85D65DA6269B3F7B1FC35DD364DF50E9653EE0FFC2C7004314FECD3DF185F83ADDF454452A8A7B485BF758043D5B61F2029E7E3E9C7E3CFCCEBE740A926477639EF2318F964F696F2E992C39B7F23FDA1850A96E122640123723E44B2ED7783D6B9B7FDD11AAA01B0523ACA6D0E0868C2D9EDA4661D98F4D0D75C708AD94645910A3A85B3161D6570CDA8AF58AE69E9CE5F3B6BFD09EFE0305801420','0968039379d1c334e4e64ab4e7c90182ab371f9f190d4ecd41afee29aab8b878');
INSERT INTO "sightings" VALUES(7,'41459019f07502185863','run','v1-e2c54f97d4d1c21ef465','v1-b935acec45d92198c69a',1,'ada',0,'41459019f07502185863',NULL,'segfault 3','onnxruntime','1.19.2','linux',1799556955.0379801,'{"kind": "access_violation", "title": "Segmentation fault in string_at", "fingerprint": "v1-b935acec45d92198c69a", "status": "SIGSEGV", "op": null, "module": "libc.so.6", "message": null, "frames": ["string_at", "ffi_call_unix64", "ffi_call_int", "ffi_call", "_ctypes_callproc", "PyCFuncPtr_call", "__init__.py:string_at", "repro.py:<module>"], "requested_bytes": null, "rule": "exit status"}',X'7801B592C16EDC2010865F05F9D44AD918C3B2F6AEAA5EA224EAADD24A3D5942633CB651315880A3AEA2BC7B61B35136871CC36DE69F9F6F18E6B9706B5CD6581C48F100110CF97D8A93B304BD77FE408E38CE6823449D7203AC26B6B6B577ABF7294BE2E4117A42FFD174EA010756D51DABB7947C9B5D88C4A3CA650A8C2183F6217E3FB49690076D90B445A9404D5846E78C9A40DB502E67F6866FAA6AB3179C8B66BB138CF5A5D1DD45E4B75555AA785A3094526AABA394B7CBA92D6E88D11689A8F6445B12A2D7769490DA7DE7C57949CC80A5C7C5BB6B17CB9E1FB3EB57833FAF2D9FB5E8576BD16FEA4AD58A89612F9095CA43980C74F255BC345C5EA2A0BC5EE2359437999A64F9AA7D0D774E93FD4015E7F9A07FC2AF018608FEC33BAB33F17DBAE9AB8A5414D790B6EEB9087AB460F2021E7F3D1EEF1FFF645DB91E53CAAEC6BCE4308F560E696FCE9E9C726E967FB531D8A7BA014CC0945C0CA8375FAEF17AD4365F5DF78A3250749B0EEEA06E685FD79451814D2714E72AC982365C30CEA14B11EC54D50167036C01549F7B72568ECBFA467BF90F21C914FF','d415be11ef873b5cdd604763434afcab90be148cae6430fa0fb521a6e0ac4249');
INSERT INTO "sightings" VALUES(8,'3812d4544a691ef9beb5','run','v1-5053beb1e3358dd561b9','v1-5053beb1e3358dd561b9',1,'ada',0,'3812d4544a691ef9beb5',NULL,'index error 1','onnxruntime','1.19.2','linux',1799556955.2985342,'{"kind": "exception", "title": "IndexError: list index out of range", "fingerprint": "v1-5053beb1e3358dd561b9", "status": "exit 1", "op": null, "module": null, "message": "IndexError: list index out of range", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}',X'7801454FC14EC3300CFD152B27902696762D6D27C40D24EEDC289BDCD42DD1DCA44A52019AC6B7E382103EF93DDBEF3D9F955FD2BC24B507F51CD05087E60457938F09021972090C3203634CD7FBD6013C5A2668D5364DF3D660A46DA039F89BF9B3551B60EB08F20D58077793EF17A6FBF50620F8F7F852BEFE822FA9C3E1D0BA27D7D3C743083EECE5542CED4A8044023F40403752EB4456C584698912F2ACA21D1DB2B46E619691F13D09CA2E6B1F30BE1D0749F8B3BB52DE4FC79365A65E9606E44842CE2C9FFE4BF86047EB04AB2233A6DB15B9D1555F65980F5A17F9EDB0ABB1E99A8EB4A92A8DD56DAE755D160D9A92A86EEA52677A68F26E57AF59BD3B8EF3F2E776F906251F7091','910a7c1a8c767bdcbf6b47e559762794a6e7438ad0211fb10006774a6fc30613');
INSERT INTO "sightings" VALUES(9,'ca2cd87313f2f06852e2','run','v1-5053beb1e3358dd561b9','v1-5053beb1e3358dd561b9',1,'ada',0,'ca2cd87313f2f06852e2',NULL,'index error 2','onnxruntime','1.19.2','linux',1799556955.4802773,'{"kind": "exception", "title": "IndexError: list index out of range", "fingerprint": "v1-5053beb1e3358dd561b9", "status": "exit 1", "op": null, "module": null, "message": "IndexError: list index out of range", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}',X'7801454FC14EC3300CFD152B279026C6D2AEEB26C40D24EEDC289D5CC72DD1D2A44A52019AC6B7E382103EF93DDBEF3D9F5598F334677500F51C91B8433AC1D5185286C8C43E03A173E030E5EB43E3011EAD6368D43A8FD39A30F13AF214C3CDF4D9A81538EB19F40AAC87BB3198D9F1FD720310C37B7AD9BEFE822FA9B66D1BFFE40D7F3CC418E2414EC5D22E044824083D44F403375E6455CA98E72421CF2AD9C1A393D6CFCEC9888261419BCBD2474C6FC75E12FEEC2E5408E3F1649D63234B3DBAC4424E4E3EFD9708D10ED60B56056B34BA26ACF675B1ABB61D19CD1D692ACD8E6E375D871D967D591BAC4D551644256941E566AFFB1D17B8640DFE384CF39FDBE51B807E726F','008635bbe9c9af6f047ebefd818ef859b0b57e71d1191be6ba8a22419e541fc6');
INSERT INTO "sightings" VALUES(10,'cde2aa5dab15b1db3449','run','v1-a286207baffad244f010','v1-a286207baffad244f010',1,'ada',0,'cde2aa5dab15b1db3449',NULL,'expired','onnxruntime','1.19.2','linux',1799556955.7298741,'{"kind": "exception", "title": "ValueError: the batch has no rows", "fingerprint": "v1-a286207baffad244f010", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the batch has no rows", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}',NULL,'30e2ba1db74f4d9668066939e999a77c9f7ff488b262df348b879ea68b16c40f');
INSERT INTO "sightings" VALUES(11,'b64ba17d109785173758','run','v1-cca81cf2c107ceed79af','v1-cca81cf2c107ceed79af',1,'ada',0,'b64ba17d109785173758',NULL,'partly expired','onnxruntime','1.19.2','linux',1799556955.9980729,'{"kind": "exception", "title": "ValueError: the mask has another shape", "fingerprint": "v1-cca81cf2c107ceed79af", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the mask has another shape", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}',NULL,'42d17e749ce70beca6038e5d920e3a2c150c997aeaa01f4f59798dc8f1b84710');
INSERT INTO "sightings" VALUES(12,'1bc4f7cc62f95bcf3d9d','run','v1-cca81cf2c107ceed79af','v1-cca81cf2c107ceed79af',1,'ada',0,'1bc4f7cc62f95bcf3d9d',NULL,'partly kept','onnxruntime','1.19.2','linux',1799556956.3214424,'{"kind": "exception", "title": "ValueError: the mask has another shape", "fingerprint": "v1-cca81cf2c107ceed79af", "status": "exit 1", "op": null, "module": null, "message": "ValueError: the mask has another shape", "frames": ["repro.py:<module>"], "requested_bytes": null, "rule": "exception"}',X'78017550CB6AC3400CFC15B19724101A3F623B36A5B7F60B4A4F06A3AC657B89BCBBECE35042FEBDEB42C9A9B71969A419E92E4C0C3606D181F87428E98AF206FBD5F8008E24E900129981D18743D76B800FC504BD3885D59E247A3A39B2CEBCD8EF5E1C819526C88FA034BCAE668C4C6FDB0C8043E509BE9023BD3B67DC7E17168215FD0D16F480DA24EEC02F686977E8F553D9C1FFCA5E274FE10386E8D30577E1D5AC9113D49139B5A41929B1FCB161877E19A614FF57BB958C59879B62A6318926644FA96839BDE1B9C238352B9DB8284856E752CA322BCA0929C1E63C96D3A59255564C6D5ED6D784AA4BDED054B6D736CF6453576356154DDD3675BD65357A986DFC737BFC00FEEA7B07','4bb9238c01bac1a597b15306755fec03b59ceb2f416ca9d0b8021a1f25105459');
INSERT INTO "sightings" VALUES(13,'https://tracker.example/1','report','v1-3abc74f6eab70d53dbf2','v1-3abc74f6eab70d53dbf2',1,'tracker',1,NULL,'https://tracker.example/1','gather','dl4j',NULL,'linux',1799556956.3590112,'{"kind": "access_violation", "title": "Segmentation fault in libnd4jcpu.so", "fingerprint": "v1-3abc74f6eab70d53dbf2", "status": "SIGSEGV", "op": null, "module": "libnd4jcpu.so", "message": null, "frames": ["std::_Function_handler::_M_invoke"], "requested_bytes": null, "rule": "jvm fatal error"}',X'7801458F6F4BC3400CC6BF4AE860B458A475CADCE17C233A7C210803DF3829D7BB6B7B2EBD3BEECF188C7D77D3899837497E3C79929C329BA24B316390CD766606B07DDD6C9F371F9057C7B6001EC1897575AC28969D9442D6EA9E2F5725382DD7F5A2844879B19C46DFBD6D518D3C6A019DE7A362137D02F844DD1A79FB2D5CBA0EF6AA3AD6EDC5E40B2044C958F3928C88DA9A66E046A2F20F07AB25E4684D5F941048625D606C50E894A7A2E771503ED726168C9D908FADE4BFEAD9CDF9910CDF1A6D0E76AF2E703E2F68E7DD6A67B212B210794C81FE3509917AE179189A4EA39AE0E94CC8DAB1D96B442589741C8322E8900BF53F66BDEEB5A13E9B4CE9F4DEA53FF5F907FB6C6E52',NULL);
CREATE TABLE threads (
	number INTEGER NOT NULL, 
	tracker TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	project TEXT NOT NULL, 
	url TEXT, 
	title TEXT, 
	public BOOLEAN NOT NULL, 
	fingerprint TEXT, 
	run_id TEXT, 
	awaiting_run BOOLEAN NOT NULL, 
	awaiting_approval BOOLEAN NOT NULL, 
	read_at DOUBLE, 
	write_at DOUBLE, 
	comment TEXT, 
	delivery TEXT NOT NULL, 
	problem TEXT, 
	updated_at DOUBLE NOT NULL, 
	notes TEXT NOT NULL, 
	PRIMARY KEY (number)
);
CREATE TABLE tokens (
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	runs_per_minute INTEGER, 
	max_queued INTEGER, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE trackers (
	name TEXT NOT NULL, 
	holder TEXT, 
	lease_until DOUBLE NOT NULL, 
	resume_at DOUBLE NOT NULL, 
	polled TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE uploads (
	run_id TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	PRIMARY KEY (run_id)
);
CREATE TABLE workers (
	name TEXT NOT NULL, 
	devices TEXT NOT NULL, 
	memory BIGINT NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
CREATE UNIQUE INDEX runs_by_id ON runs (id);
CREATE UNIQUE INDEX runs_by_key ON runs (owner, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_owner ON runs (owner, number);
CREATE INDEX runs_by_owners_turn ON runs (owner, state, turn);
CREATE INDEX runs_by_source ON runs (source_url) WHERE source_url IS NOT NULL;
CREATE INDEX runs_by_state ON runs (state, number);
CREATE INDEX runs_by_turn ON runs (state, turn);
CREATE INDEX runs_by_verdict ON runs (verdict, number) WHERE verdict IS NOT NULL;
CREATE INDEX runs_with_files ON runs (finished_at, stored_bytes) WHERE finished_at IS NOT NULL AND stored_bytes IS NOT NULL;
CREATE INDEX events_by_run ON events (run_id, number);
CREATE INDEX crashes_by_framework ON crashes (framework, last_seen, fingerprint);
CREATE INDEX crashes_by_kind ON crashes (kind, last_seen, fingerprint);
CREATE INDEX crashes_by_state ON crashes (state, last_seen, fingerprint);
CREATE INDEX crashes_by_target ON crashes (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX crashes_by_time ON crashes (last_seen, fingerprint);
CREATE INDEX crashes_by_state_and_kind ON crashes (state, kind, last_seen, fingerprint);
CREATE INDEX crashes_by_state_and_framework ON crashes (state, framework, last_seen, fingerprint);
CREATE INDEX crashes_by_kind_and_framework ON crashes (kind, framework, last_seen, fingerprint);
CREATE INDEX crashes_by_all_filters ON crashes (state, kind, framework, last_seen, fingerprint);
CREATE INDEX crash_keys_by_crash ON crash_keys (fingerprint, "key");
CREATE INDEX sightings_by_case ON sightings (crash, case_digest, source_url, number);
CREATE INDEX sightings_by_crash ON sightings (crash, number);
CREATE UNIQUE INDEX sightings_by_origin ON sightings (origin, role);
CREATE INDEX sightings_by_owner ON sightings (owner, crash, number);
CREATE INDEX sightings_by_version ON sightings (fingerprint_version);
CREATE INDEX sightings_in_public ON sightings (crash, public, number);
CREATE INDEX sightings_by_owners_time ON sightings (owner, number);
CREATE INDEX sightings_for_totals ON sightings (crash, version, public, owner, role, seen_at, origin);
CREATE UNIQUE INDEX tokens_by_name ON tokens (name);
CREATE UNIQUE INDEX hooks_by_digest ON hooks (tracker, digest);
CREATE INDEX hooks_by_sender ON hooks (tracker, sender, due_at);
CREATE INDEX hooks_by_thread ON hooks (tracker, thread);
CREATE INDEX threads_awaiting_run ON threads (tracker, awaiting_run);
CREATE INDEX threads_by_crash ON threads (fingerprint);
CREATE UNIQUE INDEX threads_by_key ON threads (tracker, "key");
CREATE INDEX threads_by_project ON threads (tracker, project, public, number);
CREATE INDEX threads_by_url ON threads (url);
CREATE INDEX threads_to_read ON threads (tracker, read_at);
CREATE INDEX threads_to_write ON threads (tracker, write_at);
CREATE INDEX retests_by_outcome ON retests (outcome);
CREATE INDEX retests_by_time ON retests (started_at);
COMMIT;
