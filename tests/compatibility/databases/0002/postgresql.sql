SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.api_keys (
    hash character varying NOT NULL COLLATE pg_catalog."C",
    name character varying NOT NULL COLLATE pg_catalog."C",
    hint character varying NOT NULL COLLATE pg_catalog."C",
    admin boolean NOT NULL,
    requests_per_minute integer,
    tokens_per_minute bigint,
    created_at double precision NOT NULL,
    revoked_at double precision
);
CREATE TABLE public.batches (
    id character varying NOT NULL COLLATE pg_catalog."C",
    owner character varying NOT NULL COLLATE pg_catalog."C",
    endpoint character varying NOT NULL COLLATE pg_catalog."C",
    model character varying COLLATE pg_catalog."C",
    spec bytea NOT NULL,
    webhook_url bytea,
    idempotency_key character varying COLLATE pg_catalog."C",
    status character varying NOT NULL COLLATE pg_catalog."C",
    paused boolean NOT NULL,
    errors bytea,
    total integer NOT NULL,
    completed integer NOT NULL,
    failed integer NOT NULL,
    cancelled integer NOT NULL,
    unplanned integer NOT NULL,
    results integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    jobs_left integer NOT NULL,
    tokens_left bigint NOT NULL,
    computed_jobs integer NOT NULL,
    computed_input_tokens bigint NOT NULL,
    computed_output_tokens bigint NOT NULL,
    busy_seconds double precision NOT NULL,
    busy_until double precision NOT NULL,
    created_at double precision NOT NULL,
    in_progress_at double precision,
    cancelling_at double precision,
    expires_at double precision,
    expired_at double precision,
    finished_at double precision
);
CREATE TABLE public.chores (
    kind character varying NOT NULL COLLATE pg_catalog."C",
    subject_id character varying NOT NULL COLLATE pg_catalog."C",
    owner character varying NOT NULL COLLATE pg_catalog."C",
    due_at double precision NOT NULL,
    failures integer NOT NULL,
    worker_id character varying COLLATE pg_catalog."C",
    lease character varying COLLATE pg_catalog."C"
);
CREATE TABLE public.counters (
    owner character varying NOT NULL COLLATE pg_catalog."C",
    model character varying NOT NULL COLLATE pg_catalog."C",
    name character varying NOT NULL COLLATE pg_catalog."C",
    value double precision NOT NULL
);
CREATE TABLE public.file_parts (
    file_id character varying NOT NULL COLLATE pg_catalog."C",
    "position" integer NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.files (
    id character varying NOT NULL COLLATE pg_catalog."C",
    owner character varying NOT NULL COLLATE pg_catalog."C",
    filename bytea NOT NULL,
    purpose character varying NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    complete boolean NOT NULL,
    batch_id character varying COLLATE pg_catalog."C",
    created_at double precision NOT NULL
);
CREATE TABLE public.flows (
    id character varying NOT NULL COLLATE pg_catalog."C",
    model character varying NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    owner character varying NOT NULL COLLATE pg_catalog."C",
    batch_id character varying COLLATE pg_catalog."C",
    paused boolean NOT NULL,
    last_turn double precision NOT NULL
);
CREATE TABLE public.items (
    id character varying NOT NULL COLLATE pg_catalog."C",
    batch_id character varying NOT NULL COLLATE pg_catalog."C",
    "position" integer NOT NULL,
    state character varying NOT NULL COLLATE pg_catalog."C",
    input bytea NOT NULL,
    progress bytea,
    text bytea,
    job_ids json NOT NULL,
    pending_jobs integer NOT NULL,
    later_jobs integer NOT NULL,
    later_tokens integer NOT NULL
);
CREATE TABLE public.jobs (
    id character varying NOT NULL COLLATE pg_catalog."C",
    owner character varying NOT NULL COLLATE pg_catalog."C",
    model character varying NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    flow_id character varying NOT NULL COLLATE pg_catalog."C",
    rank character varying NOT NULL COLLATE pg_catalog."C",
    state character varying NOT NULL COLLATE pg_catalog."C",
    request bytea NOT NULL,
    envelope bytea,
    seed bigint NOT NULL,
    size integer NOT NULL,
    request_hash character varying COLLATE pg_catalog."C",
    idempotency_key character varying COLLATE pg_catalog."C",
    fallback_model character varying COLLATE pg_catalog."C",
    webhook_url bytea,
    batch_id character varying COLLATE pg_catalog."C",
    item_id character varying COLLATE pg_catalog."C",
    epoch integer NOT NULL,
    failures integer NOT NULL,
    attempts integer NOT NULL,
    worker_id character varying COLLATE pg_catalog."C",
    fingerprint character varying COLLATE pg_catalog."C",
    prompt_token_ids bytea,
    prompt_tokens integer NOT NULL,
    completion_tokens integer NOT NULL,
    cached_tokens integer NOT NULL,
    cached boolean NOT NULL,
    finish_reason character varying COLLATE pg_catalog."C",
    error bytea,
    created_at double precision NOT NULL,
    not_before double precision NOT NULL,
    deadline double precision,
    started_at double precision,
    claimed_at double precision,
    first_token_at double precision,
    finished_at double precision
);
CREATE TABLE public.models (
    name character varying NOT NULL COLLATE pg_catalog."C",
    fingerprint character varying NOT NULL COLLATE pg_catalog."C",
    context_length integer NOT NULL,
    card json NOT NULL,
    registered_at double precision NOT NULL
);
CREATE TABLE public.outputs (
    job_id character varying NOT NULL COLLATE pg_catalog."C",
    "position" integer NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.results (
    batch_id character varying NOT NULL COLLATE pg_catalog."C",
    "position" integer NOT NULL,
    id character varying NOT NULL COLLATE pg_catalog."C",
    item_id character varying NOT NULL COLLATE pg_catalog."C",
    succeeded boolean NOT NULL,
    retried boolean NOT NULL,
    size integer NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.webhooks (
    id character varying NOT NULL COLLATE pg_catalog."C",
    owner character varying NOT NULL COLLATE pg_catalog."C",
    event character varying NOT NULL COLLATE pg_catalog."C",
    subject_id character varying NOT NULL COLLATE pg_catalog."C",
    url bytea NOT NULL,
    state character varying NOT NULL COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    last_status integer,
    last_error bytea,
    created_at double precision NOT NULL,
    next_attempt_at double precision,
    finished_at double precision
);
CREATE TABLE public.workers (
    id character varying NOT NULL COLLATE pg_catalog."C",
    model character varying NOT NULL COLLATE pg_catalog."C",
    fingerprint character varying COLLATE pg_catalog."C",
    only_owner character varying COLLATE pg_catalog."C",
    state character varying NOT NULL COLLATE pg_catalog."C",
    report json NOT NULL,
    started_at double precision NOT NULL,
    lease_until double precision NOT NULL
);
INSERT INTO public.alembic_version VALUES ('0002');
INSERT INTO public.api_keys VALUES ('e28bda931646e5dae294704f77fbe83c2e33ccf5d2380a328b47d3d216483860', 'team', 'solq_8O24', false, NULL, NULL, 1798278186.668829, NULL);
INSERT INTO public.batches VALUES ('batch_0663864534df88a0b85cf625f277', 'team', '/v1/completions', 'tiny', '\x0167414141414142724c347732577474556d446675777a6a7430434650667874765f586d5465716675714156587266395051324248596a34676238347a6b6d61666a325477587a75695a76616f6a42774f345137575f5178354e4949774552574433684d6d4248377a7a5354472d36374356413438315f684253356e72444d69337078765a686e33594f6d34315652576c6b794541636e3557665475646e564e55507a4437694a315f786541425844357a4e6f704b7a5a366c5458705a746549766e6c31536f673273656138344f304f7179517a74413736514a666672534d5342747543444e735165494d7a4c4c3246386d3454414b756f73374b49586f7851313377706b662d7653794f687653367069717664446d6d7357324e706639476d6c2d4c6f63587a437637315a36687142343937536c47735446566374766d545a6c756e7a6d5f56717753744430434a2d31556d54716e556b444a527059504f4e6548673d3d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 2, 4, 0, 0, 0, 1, 2, 4, 0.031131982803344727, 1798278198.26085, 1798278198.130336, 1798278198.221458, NULL, 1798364598.130336, NULL, 1798278198.329211);
INSERT INTO public.batches VALUES ('batch_06638644dbce1196273cf5b97dd0', 'team', '/v1/completions', 'tiny', '\x007b22696e7075745f66696c655f6964223a2266696c655f30363633383634346461653863633938653239396331306564376563222c22656e64706f696e74223a222f76312f636f6d706c6574696f6e73222c22636f6d706c6574696f6e5f77696e646f77223a22323468222c226d65746164617461223a6e756c6c2c226d6f64656c223a6e756c6c2c22776562686f6f6b5f75726c223a6e756c6c2c226d6f64656c73223a5b2274696e79225d2c2262756c6b5f6f6e6c79223a66616c73657d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 2, 4, 0, 0, 0, 1, 2, 4, 0.022542953491210938, 1798278192.433429, 1798278192.292835, 1798278192.389697, NULL, 1798364592.292835, NULL, 1798278192.506946);
INSERT INTO public.batches VALUES ('batch_0663864538760b566ea844238a38', 'team', '/v1/summaries', 'tiny', '\x0167414141414142724c3477322d6d3032446b2d65415055656b564c6762725239414252732d376558756737565674536d704435794d4768676b6246446574344f683836423477754e674d74746a566c4c6c4d654d6265366d6a364b585334736d317a4834577746303155716a58787a647572794c58396851354e66374943697044643043674a732d515837376e764b477363324a335f326a3039425034306541484153636850325f6b7352446875503549725334334a6e72494e5165476c5461577435536b6c6a56657a6543', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 36, 16, 0, 0, 0, 1, 37, 16, 0.02243208885192871, 1798278198.443377, 1798278198.366463, 1798278198.375376, NULL, NULL, NULL, 1798278198.474152);
INSERT INTO public.batches VALUES ('batch_06638644dfe8316d4a17b106c86b', 'team', '/v1/summaries', 'tiny', '\x007b226f7074696f6e73223a7b226d61785f746f6b656e73223a31362c22626172655f726f775f696473223a747275657d2c226d65746164617461223a6e756c6c2c2262756c6b5f6f6e6c79223a66616c73657d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 36, 16, 0, 0, 0, 1, 37, 16, 0.03011488914489746, 1798278192.655006, 1798278192.561192, 1798278192.571526, NULL, NULL, NULL, 1798278192.715161);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/0.05', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/sum', 0.1689910888671875);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/0.05', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/sum', 0.22254490852355957);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'completion_tokens', 84);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/0.05', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/sum', 0.20122289657592773);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/0.05', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/sum', 0.20122289657592773);
INSERT INTO public.counters VALUES ('team', 'tiny', 'prompt_tokens', 142);
INSERT INTO public.counters VALUES ('team', 'tiny', 'succeeded', 8);
INSERT INTO public.counters VALUES ('', 'tiny', 'computed_tokens', 218);
INSERT INTO public.counters VALUES ('', 'tiny', 'drafted_tokens', 46);
INSERT INTO public.counters VALUES ('', 'tiny', 'generated_tokens', 84);
INSERT INTO public.counters VALUES ('', 'tiny', 'step_microseconds', 31586);
INSERT INTO public.counters VALUES ('', 'tiny', 'steps', 84);
INSERT INTO public.file_parts VALUES ('file_06638644dae8cc98e299c10ed7ec', 0, '\x007b22637573746f6d5f6964223a202261222c20226d6574686f64223a2022504f5354222c202275726c223a20222f76312f636f6d706c6574696f6e73222c2022626f6479223a207b226d6f64656c223a202274696e79222c202270726f6d7074223a202248656c6c6f222c20226d61785f746f6b656e73223a20347d7d');
INSERT INTO public.file_parts VALUES ('file_0663864533de84c623074c8a2d1b', 0, '\x0167414141414142724c347732506e416b554152546f6f747a456a6c3062487461554b6467676757555576713555303669313154786268684866715a6a6942336930433069575445453879764c73304261574d4736515a58733572696f357769506c5576424845686271775954484f794b586630423842517a38686f5071364b6f35635f50755f364f6134696a3870595f6e47356949596f3364474562634f45766b704d5a6a6451324f63436d6b636c785441624b596552517a4b53535849455f59417a2d7a6a5944712d4854444a6c794949334a7a5a714d575630434a716b7455533962337857744276506b56375a30632d33386771593d');
INSERT INTO public.files VALUES ('file_06638644dae8cc98e299c10ed7ec', 'team', '\x0022e8afb7e6b1822e6a736f6e6c22', 'batch', 125, true, NULL, 1798278192.229737);
INSERT INTO public.files VALUES ('file_06638644dbce1196273cf5b97dd0_output', 'team', '\x002262617463685f303636333836343464626365313139363237336366356239376464305f6f75747075742e6a736f6e6c22', 'batch_output', 502, true, 'batch_06638644dbce1196273cf5b97dd0', 1798278192.506946);
INSERT INTO public.files VALUES ('file_0663864533de84c623074c8a2d1b', 'team', '\x0167414141414142724c34773277784e657037436a5753594d3661384e584e345969596d5f6c7938745a52764f6d307a463468467a5547693842584d426838724b494f72676f4d66666e4b676269536859334b47516c6264586b4f5130562d617053673d3d', 'batch', 125, true, NULL, 1798278198.060194);
INSERT INTO public.files VALUES ('file_0663864534df88a0b85cf625f277_output', 'team', '\x0167414141414142724c3477326b66484c33447a332d5f62466e38643976513748376978445132396e6b42507a7234357552625a6a533647646451324d78306933657333626852416f55367255314b6f4c625963724441506870356543646b34344378455f477467746e504a4e6d79793530455751533430344456304742732d6c6b526355637157795f776c6b67387135755f53436365455f354d7978754f4a4d4d673d3d', 'batch_output', 509, true, 'batch_0663864534df88a0b85cf625f277', 1798278198.329211);
INSERT INTO public.flows VALUES ('02cbccd407db1781a575c56f', 'tiny', 1, 'team', NULL, false, 1798278198.6624599);
INSERT INTO public.items VALUES ('item_06638644dd03273685b1a62fc413', 'batch_06638644dbce1196273cf5b97dd0', 1, 'succeeded', '\x007b22637573746f6d5f6964223a2261222c22626f6479223a7b226d6f64656c223a2274696e79222c2270726f6d7074223a2248656c6c6f222c226d61785f746f6b656e73223a347d7d', NULL, NULL, '["job_06638644dcec526c638d3f134025"]', 0, 0, 0);
INSERT INTO public.items VALUES ('item_06638644e017b912578da65626b0', 'batch_06638644dfe8316d4a17b106c86b', 0, 'succeeded', '\x007b226964223a2261222c2274657874223a22412072697665722072756e732e227d', NULL, NULL, '["job_06638644e0a19823f1e727631254"]', 0, 0, 0);
INSERT INTO public.items VALUES ('item_066386453603949231e0e1d2bc92', 'batch_0663864534df88a0b85cf625f277', 1, 'succeeded', '\x0167414141414142724c34773271644871557039664f35744d326b795251364c4944705a4c47534541686c34592d3549374b763051704b446976666d3834416e3478596a57657265746f6a3479447561304567764b7134735736424b37477661537a4355782d7556335471704e304c4b37325934384d32554a6b684a517165714e465773565a6f39627652726650545763693532763856536366363366454d5a65695248655548516f627861516770644857754d6e522d6f3d', NULL, NULL, '["job_0663864535f1e6b339d06bf4318b"]', 0, 0, 0);
INSERT INTO public.items VALUES ('item_0663864538a8c08c4756970db966', 'batch_0663864538760b566ea844238a38', 0, 'succeeded', '\x0167414141414142724c34773263706263773679614148783046515a30716848323436696d4c3466515265586d416a6431446f4b727135344d6f643231757343366a466376385642747a665274396454306a44655651716c503539676d5742644b354836437a50754b646c6b6f78726d564f6c7a59304b5f796d62434871447354666c754e50414d64446b3543', NULL, NULL, '["job_06638645392a5a2503d042eaabd4"]', 0, 0, 0);
INSERT INTO public.jobs VALUES ('job_06638644e0a19823f1e727631254', 'team', 'tiny', 2, 'c4ead34c2d839b24bea7daab', '000000000job_06638644e0a19823f1e727631254', 'succeeded', '\x007b2274657874223a22412072697665722072756e732e5c6e5c6e53756d6d6172697a652074686520746578742061626f766520696e206f6e652073656e74656e63652e222c226d61785f746f6b656e73223a31362c2274656d7065726174757265223a302e302c2273656564223a6e756c6c2c22726573706f6e73655f666f726d6174223a6e756c6c2c227072696f72697479223a226c6f77222c226361636865223a747275657d', NULL, 639650712231144784, 37, '66968909eb3c4db70d423fd10f5a3698f7eb0290970f1ff499086ec2631d2ae3', NULL, NULL, NULL, 'batch_06638644dfe8316d4a17b106c86b', 'item_06638644e017b912578da65626b0', 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', NULL, 36, 16, 0, false, 'length', NULL, 1798278192.611192, 0, NULL, 1798278192.624891, 1798278192.624891, 1798278192.655006, 1798278192.655006);
INSERT INTO public.jobs VALUES ('job_06638644d939dc3a25bc1a4e6c93', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_06638644d939dc3a25bc1a4e6c93', 'succeeded', '\x007b2274657874223a22e4b896e7958c5c7530303030222c226d61785f746f6b656e73223a362c226c6f6770726f6273223a312c2272657475726e5f746f6b656e5f696473223a747275652c226d65746164617461223a7b22726f77223a317d7d', NULL, 3015842902539903618, 19, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', '\x005b312c38372c3335372c3230312c3136332c3131392c3234372c3136362c3234362c3233372c3139312c322c3230312c312c36372c3335352c3333362c3332302c3230315d', 19, 6, 0, false, 'length', NULL, 1798278192.122552, 0, NULL, 1798278192.145236, 1798278192.145236, 1798278192.186555, 1798278192.208051);
INSERT INTO public.jobs VALUES ('job_06638644db3688241458ec853120', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_06638644db3688241458ec853120', 'succeeded', '\x007b226d65737361676573223a5b7b22726f6c65223a2275736572222c22636f6e74656e74223a2248656c6c6f227d5d2c226d6f64656c223a2274696e79222c226d61785f746f6b656e73223a31362c22726573706f6e73655f666f726d6174223a6e756c6c2c226c6f6770726f6273223a6e756c6c2c227472756e63617465223a226572726f72227d', '\x007b22696e737472756374696f6e73223a6e756c6c2c2270726576696f75735f726573706f6e73655f6964223a6e756c6c2c226261636b67726f756e64223a66616c73652c2273746f7265223a747275657d', 1416386838243955164, 14, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', NULL, 14, 16, 0, false, 'length', NULL, 1798278192.249875, 0, NULL, 1798278192.257426, 1798278192.257426, 1798278192.267944, 1798278192.274051);
INSERT INTO public.jobs VALUES ('job_06638645392a5a2503d042eaabd4', 'team', 'tiny', 2, '6833dd065f5564049838ae35', '000000000job_06638645392a5a2503d042eaabd4', 'succeeded', '\x0167414141414142724c3477327a2d7675414d5a6c4c627247437a45636c58312d772d36596c3961624d564a35483744764d79774962346a415049565f3965765544367743684d4f615632363638554934776e385772487845464359334b4d79767832554f56426665706a71774579457a74507666735754755066673537615756704a77384379783430463351734b3850786b5a6e31675a79712d724854703270466b4f48525131526171696e575a557877646445616b457539754445324c564e6a623669773555356833435641577470305445747841493033762d6b70677334633044345931506965695749575249686549387339535464446f656f4b4e553846616756634d624d6a6b6a307872327961746665776138474c4831694d324445344e422d637a70556d65526a7375486943547a5f4d49513d', NULL, 2294069097461767221, 37, 'fca19e23a39b426bf7b3dee543f08b630de92da922f4a34586cc678dcb86ca87', NULL, NULL, NULL, 'batch_0663864538760b566ea844238a38', 'item_0663864538a8c08c4756970db966', 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', NULL, 36, 16, 0, false, 'length', NULL, 1798278198.41315, 0, NULL, 1798278198.420945, 1798278198.420945, 1798278198.443377, 1798278198.443377);
INSERT INTO public.jobs VALUES ('job_06638644dcec526c638d3f134025', 'team', 'tiny', 2, 'b4d258265ba9f4e0009c8bcf', '000000001job_06638644dcec526c638d3f134025', 'succeeded', '\x007b2270726f6d7074223a2248656c6c6f222c226d6f64656c223a2274696e79222c226d61785f746f6b656e73223a342c226c6f6770726f6273223a6e756c6c2c227072696f72697479223a226c6f77227d', NULL, 7236743994427649389, 2, NULL, NULL, NULL, NULL, 'batch_06638644dbce1196273cf5b97dd0', 'item_06638644dd03273685b1a62fc413', 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', NULL, 2, 4, 0, false, 'length', NULL, 1798278192.367344, 0, NULL, 1798278192.410886, 1798278192.410886, 1798278192.433429, 1798278192.433429);
INSERT INTO public.jobs VALUES ('job_0663864535f1e6b339d06bf4318b', 'team', 'tiny', 2, '774c063f369843c905ec5c4f', '000000001job_0663864535f1e6b339d06bf4318b', 'succeeded', '\x0167414141414142724c347732625a5a6e776c6465475759684868796e35695a6a425a7a57514d4930652d53755339686474577241626d354c76504f5f734a4261627563524147386c49395969322d56433476666276784e79396b4c50336b7336415a42546741314d78767a2d4b30686c49536e4e547a5a45705f32337a766e755f54314a3974574261484e4a69754e536a754f72515635716931704a2d373937536872446330796f6634616c37426e6a3174624b38552d417a326978565f334c77306a694d4c445a586b5a71', NULL, 3616194684089967028, 2, NULL, NULL, NULL, NULL, 'batch_0663864534df88a0b85cf625f277', 'item_066386453603949231e0e1d2bc92', 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', NULL, 2, 4, 0, false, 'length', NULL, 1798278198.199753, 0, NULL, 1798278198.229718, 1798278198.229718, 1798278198.26085, 1798278198.26085);
INSERT INTO public.jobs VALUES ('job_0663864532349cb519e91521e3af', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_0663864532349cb519e91521e3af', 'succeeded', '\x0167414141414142724c347731376f666d67356c6f3875573763303951504676384551417436616d4e63564b4d59734e42393657313137764c584b4b4c6852776e7874383662705432684175707941516a6168633878504a666b4157517973374e5a6b6e595947505f62414b4d77516a7657394c41472d314841524b7a446942712d517a774c7a63394f7767305a69466f59736d4c623036724333766a793251416768514e34496c55374c34766b6a42495f794b37314c5f3344374e4b4134582d396f685962726f667648476934796444665f6c3750766b466b5a3347316276386e673d3d', NULL, 2141666971475294253, 19, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', '\x0167414141414142724c347732587831305031585f346667316d2d5f6b7443346e47396d72346e754432654d44784f694b476c53674b525271304a4854366465427178495a6e6a6d324d324c59325073783744377752663237756e4f714539766c79356d51584e4548474c4c682d446c704c2d5847395a7142396d377576446d765852703547425839714862744d36334f41576239785a6c63674868775333772d3054425f50694d52615a50536f5a783742466a493172453d', 19, 6, 0, false, 'length', NULL, 1798278197.956201, 0, NULL, 1798278197.977392, 1798278197.977392, 1798278198.021703, 1798278198.039214);
INSERT INTO public.jobs VALUES ('job_06638645342982fe77cf9f814986', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_06638645342982fe77cf9f814986', 'succeeded', '\x0167414141414142724c34773265484d762d747633767855796e3568746578697a4a6c66415f4b547750314352576f6b7866586b45336f6a5434736875565a55646a336d486f766c6d54635636344b4668654263624b4a6b584f446f396667664f3868356461566b6a624c77516a5f4341793249716649616634576a355934745977695174305f614d4966526e4e44436e7349364d673447424c757031327a4a6a5335654d6167564b5730624e3872702d534545625854687178306d6350736f587a7a53747742307233647070462d583539445f31707831776c415a4c4b65396841546b6436366b4679554a363934326b7679424d7737667070755042784f53566e4b5968397a4e6e7978474e', '\x0167414141414142724c347732716a726e354f6c2d435848746b716a636467535371745639634d66314b463770374a6f69577050577037313071684b4f41414d374f4e4a41313567683172686d3834457833356d5a356a684e4b67755568503535575642766670375153644267317872376d4c4c377165564b307879756d713565736b354c4e62755a414a7269315f6e614457784437746d414a3143484f4576527561597843333079565a4672576252346255364778466d436f4f346a49714738574f712d5f6e73744e497977', 3601083633592044498, 14, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'ede020c3bff5ee41f603363890f33634', NULL, 14, 16, 0, false, 'length', NULL, 1798278198.079337, 0, NULL, 1798278198.088189, 1798278198.088189, 1798278198.100754, 1798278198.109194);
INSERT INTO public.jobs VALUES ('job_066386453cf8d43f0a5b050bd8fc', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_066386453cf8d43f0a5b050bd8fc', 'queued', '\x0167414141414142724c347732637536504f517a384b5462716a7a6f4e727539414c46783867707241426c67784d34794371364c3561644f37334348512d4a4d686b49725f52695479675478516237634257485a362d4c487764375771594a30716e7a31356b47734b5056566d786d7474304e7059724e3137774f313376397349353264467754763275494239555a4a587370326e4b7468715a687754673547366e513d3d', NULL, 1, 15, '62b9c4a3751de2d557d06ca488aa864477cd6210e7c857a55c7d1372e678b44f', NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, NULL, NULL, 15, 0, 0, false, NULL, NULL, 1798278198.656355, 0, NULL, 1798278198.662459, 1798278198.662459, NULL, NULL);
INSERT INTO public.models VALUES ('tiny', 'ede020c3bff5ee41f603363890f33634', 2048, '{"name": "tiny", "fingerprint": "ede020c3bff5ee41f603363890f33634", "context_length": 2048, "vocab_size": 420, "tokenizer_json": "{\"version\":\"1.0\",\"truncation\":null,\"padding\":null,\"added_tokens\":[{\"id\":0,\"content\":\"<|endoftext|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true},{\"id\":1,\"content\":\"<|im_start|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true},{\"id\":2,\"content\":\"<|im_end|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true}],\"normalizer\":null,\"pre_tokenizer\":{\"type\":\"ByteLevel\",\"add_prefix_space\":false,\"trim_offsets\":true,\"use_regex\":true},\"post_processor\":null,\"decoder\":{\"type\":\"ByteLevel\",\"add_prefix_space\":true,\"trim_offsets\":true,\"use_regex\":true},\"model\":{\"type\":\"BPE\",\"dropout\":null,\"unk_token\":null,\"continuing_subword_prefix\":null,\"end_of_word_suffix\":null,\"fuse_unk\":false,\"byte_fallback\":false,\"ignore_merges\":false,\"vocab\":{\"<|endoftext|>\":0,\"<|im_start|>\":1,\"<|im_end|>\":2,\"!\":3,\"\\\"\":4,\"#\":5,\"$\":6,\"%\":7,\"&\":8,\"''\":9,\"(\":10,\")\":11,\"*\":12,\"+\":13,\",\":14,\"-\":15,\".\":16,\"/\":17,\"0\":18,\"1\":19,\"2\":20,\"3\":21,\"4\":22,\"5\":23,\"6\":24,\"7\":25,\"8\":26,\"9\":27,\":\":28,\";\":29,\"<\":30,\"=\":31,\">\":32,\"?\":33,\"@\":34,\"A\":35,\"B\":36,\"C\":37,\"D\":38,\"E\":39,\"F\":40,\"G\":41,\"H\":42,\"I\":43,\"J\":44,\"K\":45,\"L\":46,\"M\":47,\"N\":48,\"O\":49,\"P\":50,\"Q\":51,\"R\":52,\"S\":53,\"T\":54,\"U\":55,\"V\":56,\"W\":57,\"X\":58,\"Y\":59,\"Z\":60,\"[\":61,\"\\\\\":62,\"]\":63,\"^\":64,\"_\":65,\"`\":66,\"a\":67,\"b\":68,\"c\":69,\"d\":70,\"e\":71,\"f\":72,\"g\":73,\"h\":74,\"i\":75,\"j\":76,\"k\":77,\"l\":78,\"m\":79,\"n\":80,\"o\":81,\"p\":82,\"q\":83,\"r\":84,\"s\":85,\"t\":86,\"u\":87,\"v\":88,\"w\":89,\"x\":90,\"y\":91,\"z\":92,\"{\":93,\"|\":94,\"}\":95,\"~\":96,\"\u00a1\":97,\"\u00a2\":98,\"\u00a3\":99,\"\u00a4\":100,\"\u00a5\":101,\"\u00a6\":102,\"\u00a7\":103,\"\u00a8\":104,\"\u00a9\":105,\"\u00aa\":106,\"\u00ab\":107,\"\u00ac\":108,\"\u00ae\":109,\"\u00af\":110,\"\u00b0\":111,\"\u00b1\":112,\"\u00b2\":113,\"\u00b3\":114,\"\u00b4\":115,\"\u00b5\":116,\"\u00b6\":117,\"\u00b7\":118,\"\u00b8\":119,\"\u00b9\":120,\"\u00ba\":121,\"\u00bb\":122,\"\u00bc\":123,\"\u00bd\":124,\"\u00be\":125,\"\u00bf\":126,\"\u00c0\":127,\"\u00c1\":128,\"\u00c2\":129,\"\u00c3\":130,\"\u00c4\":131,\"\u00c5\":132,\"\u00c6\":133,\"\u00c7\":134,\"\u00c8\":135,\"\u00c9\":136,\"\u00ca\":137,\"\u00cb\":138,\"\u00cc\":139,\"\u00cd\":140,\"\u00ce\":141,\"\u00cf\":142,\"\u00d0\":143,\"\u00d1\":144,\"\u00d2\":145,\"\u00d3\":146,\"\u00d4\":147,\"\u00d5\":148,\"\u00d6\":149,\"\u00d7\":150,\"\u00d8\":151,\"\u00d9\":152,\"\u00da\":153,\"\u00db\":154,\"\u00dc\":155,\"\u00dd\":156,\"\u00de\":157,\"\u00df\":158,\"\u00e0\":159,\"\u00e1\":160,\"\u00e2\":161,\"\u00e3\":162,\"\u00e4\":163,\"\u00e5\":164,\"\u00e6\":165,\"\u00e7\":166,\"\u00e8\":167,\"\u00e9\":168,\"\u00ea\":169,\"\u00eb\":170,\"\u00ec\":171,\"\u00ed\":172,\"\u00ee\":173,\"\u00ef\":174,\"\u00f0\":175,\"\u00f1\":176,\"\u00f2\":177,\"\u00f3\":178,\"\u00f4\":179,\"\u00f5\":180,\"\u00f6\":181,\"\u00f7\":182,\"\u00f8\":183,\"\u00f9\":184,\"\u00fa\":185,\"\u00fb\":186,\"\u00fc\":187,\"\u00fd\":188,\"\u00fe\":189,\"\u00ff\":190,\"\u0100\":191,\"\u0101\":192,\"\u0102\":193,\"\u0103\":194,\"\u0104\":195,\"\u0105\":196,\"\u0106\":197,\"\u0107\":198,\"\u0108\":199,\"\u0109\":200,\"\u010a\":201,\"\u010b\":202,\"\u010c\":203,\"\u010d\":204,\"\u010e\":205,\"\u010f\":206,\"\u0110\":207,\"\u0111\":208,\"\u0112\":209,\"\u0113\":210,\"\u0114\":211,\"\u0115\":212,\"\u0116\":213,\"\u0117\":214,\"\u0118\":215,\"\u0119\":216,\"\u011a\":217,\"\u011b\":218,\"\u011c\":219,\"\u011d\":220,\"\u011e\":221,\"\u011f\":222,\"\u0120\":223,\"\u0121\":224,\"\u0122\":225,\"\u0123\":226,\"\u0124\":227,\"\u0125\":228,\"\u0126\":229,\"\u0127\":230,\"\u0128\":231,\"\u0129\":232,\"\u012a\":233,\"\u012b\":234,\"\u012c\":235,\"\u012d\":236,\"\u012e\":237,\"\u012f\":238,\"\u0130\":239,\"\u0131\":240,\"\u0132\":241,\"\u0133\":242,\"\u0134\":243,\"\u0135\":244,\"\u0136\":245,\"\u0137\":246,\"\u0138\":247,\"\u0139\":248,\"\u013a\":249,\"\u013b\":250,\"\u013c\":251,\"\u013d\":252,\"\u013e\":253,\"\u013f\":254,\"\u0140\":255,\"\u0141\":256,\"\u0142\":257,\"\u0143\":258,\"\u0120t\":259,\"he\":260,\"\u0120a\":261,\"\u0120the\":262,\"at\":263,\"er\":264,\"it\":265,\"nd\":266,\"or\":267,\"st\":268,\"\u0120w\":269,\"al\":270,\"es\":271,\"in\":272,\"ue\":273,\"\\\":\":274,\"ea\":275,\"nt\":276,\"ou\":277,\"ri\":278,\"\u0120\\\"\":279,\"\u0120o\":280,\"\u0120p\":281,\"\u0120th\":282,\"\u0120and\":283,\"ed\":284,\"em\":285,\"ld\":286,\"ll\":287,\"lat\":288,\"ma\":289,\"nc\":290,\"ns\":291,\"ra\":292,\"se\":293,\"\u0120b\":294,\"\u0120f\":295,\"\u0120u\":296,\"\u0120it\":297,\"\u0120st\":298,\"\u0120in\":299,\"\u0120to\":300,\"\u0120ab\":301,\"\u0120wa\":302,\"\u0120wor\":303,\"\u0120thr\":304,\"\\\",\":305,\"10\":306,\"Fra\":307,\"He\":308,\"Su\":309,\"The\":310,\"Wh\":311,\"Whe\":312,\"],\":313,\"ac\":314,\"ak\":315,\"am\":316,\"ap\":317,\"and\":318,\"ast\":319,\"ant\":320,\"ch\":321,\"cou\":322,\"cap\":323,\"dg\":324,\"ee\":325,\"eo\":326,\"et\":327,\"ew\":328,\"ex\":329,\"eat\":330,\"enc\":331,\"for\":332,\"gh\":333,\"hand\":334,\"is\":335,\"ist\":336,\"jo\":337,\"ker\":338,\"ked\":339,\"ket\":340,\"le\":341,\"ms\":342,\"mor\":343,\"mma\":344,\"nu\":345,\"nin\":346,\"nam\":347,\"ov\":348,\"ple\":349,\"que\":350,\"ru\":351,\"rue\":352,\"rea\":353,\"rket\":354,\"ss\":355,\"sy\":356,\"ser\":357,\"sea\":358,\"to\":359,\"true\":360,\"ver\":361,\"val\":362,\"wn\":363,\"wer\":364,\"ze\":365,\"{\\\"\":366,\"\u0120[\":367,\"\u0120ea\":368,\"\u0120ri\":369,\"\u0120lat\":370,\"\u0120ma\":371,\"\u0120se\":372,\"\u012010\":373,\"\u0120Fra\":374,\"\u0120He\":375,\"\u0120Wh\":376,\"\u0120cap\":377,\"\u0120hand\":378,\"\u0120is\":379,\"\u0120jo\":380,\"\u0120mor\":381,\"\u0120nu\":382,\"\u0120que\":383,\"\u0120ru\":384,\"\u0120sea\":385,\"\u0120tal\":386,\"\u0120tra\":387,\"\u0120tak\":388,\"\u0120tex\":389,\"her\":390,\"\u0120ans\":391,\"\u0120ass\":392,\"ital\":393,\"ited\":394,\"item\":395,\"nder\":396,\"ores\":397,\"stem\":398,\"\u0120weat\":399,\"alse\":400,\"ntenc\":401,\"out\":402,\"ough\":403,\"ridg\":404,\"rize\":405,\"\u0120of\":406,\"\u0120on\":407,\"\u0120old\":408,\"\u0120plat\":409,\"\u0120past\":410,\"\u0120peo\":411,\"\u0120that\":412,\"llo\":413,\"nce\":414,\"\u0120bac\":415,\"\u0120bridg\":416,\"\u0120few\":417,\"\u0120false\":418,\"\u0120user\":419},\"merges\":[[\"\u0120\",\"t\"],[\"h\",\"e\"],[\"\u0120\",\"a\"],[\"\u0120t\",\"he\"],[\"a\",\"t\"],[\"e\",\"r\"],[\"i\",\"t\"],[\"n\",\"d\"],[\"o\",\"r\"],[\"s\",\"t\"],[\"\u0120\",\"w\"],[\"a\",\"l\"],[\"e\",\"s\"],[\"i\",\"n\"],[\"u\",\"e\"],[\"\\\"\",\":\"],[\"e\",\"a\"],[\"n\",\"t\"],[\"o\",\"u\"],[\"r\",\"i\"],[\"\u0120\",\"\\\"\"],[\"\u0120\",\"o\"],[\"\u0120\",\"p\"],[\"\u0120t\",\"h\"],[\"\u0120a\",\"nd\"],[\"e\",\"d\"],[\"e\",\"m\"],[\"l\",\"d\"],[\"l\",\"l\"],[\"l\",\"at\"],[\"m\",\"a\"],[\"n\",\"c\"],[\"n\",\"s\"],[\"r\",\"a\"],[\"s\",\"e\"],[\"\u0120\",\"b\"],[\"\u0120\",\"f\"],[\"\u0120\",\"u\"],[\"\u0120\",\"it\"],[\"\u0120\",\"st\"],[\"\u0120\",\"in\"],[\"\u0120t\",\"o\"],[\"\u0120a\",\"b\"],[\"\u0120w\",\"a\"],[\"\u0120w\",\"or\"],[\"\u0120th\",\"r\"],[\"\\\"\",\",\"],[\"1\",\"0\"],[\"F\",\"ra\"],[\"H\",\"e\"],[\"S\",\"u\"],[\"T\",\"he\"],[\"W\",\"h\"],[\"W\",\"he\"],[\"]\",\",\"],[\"a\",\"c\"],[\"a\",\"k\"],[\"a\",\"m\"],[\"a\",\"p\"],[\"a\",\"nd\"],[\"a\",\"st\"],[\"a\",\"nt\"],[\"c\",\"h\"],[\"c\",\"ou\"],[\"c\",\"ap\"],[\"d\",\"g\"],[\"e\",\"e\"],[\"e\",\"o\"],[\"e\",\"t\"],[\"e\",\"w\"],[\"e\",\"x\"],[\"e\",\"at\"],[\"e\",\"nc\"],[\"f\",\"or\"],[\"g\",\"h\"],[\"h\",\"and\"],[\"i\",\"s\"],[\"i\",\"st\"],[\"j\",\"o\"],[\"k\",\"er\"],[\"k\",\"ed\"],[\"k\",\"et\"],[\"l\",\"e\"],[\"m\",\"s\"],[\"m\",\"or\"],[\"m\",\"ma\"],[\"n\",\"u\"],[\"n\",\"in\"],[\"n\",\"am\"],[\"o\",\"v\"],[\"p\",\"le\"],[\"q\",\"ue\"],[\"r\",\"u\"],[\"r\",\"ue\"],[\"r\",\"ea\"],[\"r\",\"ket\"],[\"s\",\"s\"],[\"s\",\"y\"],[\"s\",\"er\"],[\"s\",\"ea\"],[\"t\",\"o\"],[\"t\",\"rue\"],[\"v\",\"er\"],[\"v\",\"al\"],[\"w\",\"n\"],[\"w\",\"er\"],[\"z\",\"e\"],[\"{\",\"\\\"\"],[\"\u0120\",\"[\"],[\"\u0120\",\"ea\"],[\"\u0120\",\"ri\"],[\"\u0120\",\"lat\"],[\"\u0120\",\"ma\"],[\"\u0120\",\"se\"],[\"\u0120\",\"10\"],[\"\u0120\",\"Fra\"],[\"\u0120\",\"He\"],[\"\u0120\",\"Wh\"],[\"\u0120\",\"cap\"],[\"\u0120\",\"hand\"],[\"\u0120\",\"is\"],[\"\u0120\",\"jo\"],[\"\u0120\",\"mor\"],[\"\u0120\",\"nu\"],[\"\u0120\",\"que\"],[\"\u0120\",\"ru\"],[\"\u0120\",\"sea\"],[\"\u0120t\",\"al\"],[\"\u0120t\",\"ra\"],[\"\u0120t\",\"ak\"],[\"\u0120t\",\"ex\"],[\"he\",\"r\"],[\"\u0120a\",\"ns\"],[\"\u0120a\",\"ss\"],[\"it\",\"al\"],[\"it\",\"ed\"],[\"it\",\"em\"],[\"nd\",\"er\"],[\"or\",\"es\"],[\"st\",\"em\"],[\"\u0120w\",\"eat\"],[\"al\",\"se\"],[\"nt\",\"enc\"],[\"ou\",\"t\"],[\"ou\",\"gh\"],[\"ri\",\"dg\"],[\"ri\",\"ze\"],[\"\u0120o\",\"f\"],[\"\u0120o\",\"n\"],[\"\u0120o\",\"ld\"],[\"\u0120p\",\"lat\"],[\"\u0120p\",\"ast\"],[\"\u0120p\",\"eo\"],[\"\u0120th\",\"at\"],[\"ll\",\"o\"],[\"nc\",\"e\"],[\"\u0120b\",\"ac\"],[\"\u0120b\",\"ridg\"],[\"\u0120f\",\"ew\"],[\"\u0120f\",\"alse\"],[\"\u0120u\",\"ser\"]]}}", "chat_template": "{% for message in messages %}{{ ''<|im_start|>'' + message[''role''] + ''\n'' + message[''content''] + ''<|im_end|>\n'' }}{% endfor %}{% if add_generation_prompt %}{{ ''<|im_start|>assistant\n'' }}{% endif %}", "special_tokens": {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}}', 1798278197.845861);
INSERT INTO public.outputs VALUES ('job_06638644d939dc3a25bc1a4e6c93', 0, '\x007b22746f6b656e5f696473223a5b3237355d2c2274657874223a226561222c226c6f6770726f6273223a5b7b22746f6b656e223a226561222c226c6f6770726f62223a2d302e363338393736333335353235353132372c226279746573223a5b3130312c39375d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226561222c226c6f6770726f62223a2d302e363338393736333335353235353132372c226279746573223a5b3130312c39375d7d5d7d5d7d');
INSERT INTO public.outputs VALUES ('job_06638644d939dc3a25bc1a4e6c93', 1, '\x007b22746f6b656e5f696473223a5b3337362c3135392c3336382c35362c3337305d2c2274657874223a22205768efbfbd20656156206c6174222c226c6f6770726f6273223a5b7b22746f6b656e223a22205768222c226c6f6770726f62223a2d312e373436373734373932363731323033362c226279746573223a5b33322c38372c3130345d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22205768222c226c6f6770726f62223a2d312e373436373734373932363731323033362c226279746573223a5b33322c38372c3130345d7d5d7d2c7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d322e3735383633313934343635363337322c226279746573223a5b3232345d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226572222c226c6f6770726f62223a2d322e3434373835303436353737343533362c226279746573223a5b3130312c3131345d7d5d7d2c7b22746f6b656e223a22206561222c226c6f6770726f62223a2d342e343937313732333535363531383535352c226279746573223a5b33322c3130312c39375d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226561222c226c6f6770726f62223a2d322e323435323830323635383038313035352c226279746573223a5b3130312c39375d7d5d7d2c7b22746f6b656e223a2256222c226c6f6770726f62223a2d302e363634383837343238323833363931342c226279746573223a5b38365d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a2256222c226c6f6770726f62223a2d302e363634383837343238323833363931342c226279746573223a5b38365d7d5d7d2c7b22746f6b656e223a22206c6174222c226c6f6770726f62223a2d322e3036353037393932373434343435382c226279746573223a5b33322c3130382c39372c3131365d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22206c6174222c226c6f6770726f62223a2d322e3036353037393932373434343435382c226279746573223a5b33322c3130382c39372c3131365d7d5d7d5d7d');
INSERT INTO public.outputs VALUES ('job_06638644db3688241458ec853120', 0, '\x007b22746f6b656e5f696473223a5b3237355d2c2274657874223a226561227d');
INSERT INTO public.outputs VALUES ('job_06638644db3688241458ec853120', 1, '\x007b22746f6b656e5f696473223a5b3130342c33352c3130382c3135382c3130352c3237352c3135382c3132312c3233392c342c3237352c3137372c3135382c3135382c3334305d2c2274657874223a22efbfbd41efbfbddfa96561dfbaefbfbd5c226561efbfbdefbfbdefbfbd6b6574227d');
INSERT INTO public.outputs VALUES ('job_06638644dcec526c638d3f134025', 0, '\x007b22746f6b656e5f696473223a5b3336362c3136352c3131302c3137365d2c2274657874223a227b5c22efbfbd227d');
INSERT INTO public.outputs VALUES ('job_06638644e0a19823f1e727631254', 0, '\x007b22746f6b656e5f696473223a5b33342c3431382c312c3131362c3237352c3137312c3339322c3239382c3332372c3337302c312c3239382c3236302c3430342c3233382c3130395d2c2274657874223a22402066616c7365efbfbd6561efbfbd206173732073746574206c6174207374686572696467efbfbdefbfbd227d');
INSERT INTO public.outputs VALUES ('job_0663864532349cb519e91521e3af', 0, '\x0167414141414142724c347732454475465343673859644a447a496c4d457648565f79387a2d346b39466c43597255317372594b7a615738665a6a5259714f5f7a6243615041595f4c71345742756a4f6f36694435525130714275376b444f7a45796472695342323177693458545a6333685369384f4f7a707476526d4c7449654f7636442d4844684a774c754639794d55384c5f31347837514c6649533364534c49594b684431736e55646a707a44486b73644e3532425563416c495579514368345261357a516d4957385f756155477132527772717962665f4d2d4676774645476b673631413179565978476d387656424e554659743958616a49757a43743957366d5f516d62574d564575757764346c444b7465372d38664848307a5a68526756376f4b473230334c6877502d73526e38526e6b716e5838376776694830322d6461507873766b6e5f46');
INSERT INTO public.outputs VALUES ('job_0663864532349cb519e91521e3af', 1, '\x0167414141414142724c34773259757475454d3555785a41614868664149717a594e5a37554376573945506f6e78766b5162794f49414c5f6365564a45794c3052324d444649545947474d67674353316431375171306d64716e797835414b394e6c716633346245473450656a6156725f6b5930334f39574e3178643734766b4e725f3764585734484c58425f71597a43456e465251374574574f4b4d42764e4f655834593937514c4c6e36515830636c45766735675a5f37372d66326353616552766f785572565164697933714d584c396451556a73334866334a534b7344596c2d49654f7654623067743568546a376e56454345575a4d4e4579556f2d6849325431316f51626b692d79686a5039367367442d63354f435563686a694167696a3963772d4276614b4455584e3546384b497a3668454a6462685039583249364843735666656a446d77547a574d7265726f786c756b71646a75615f6d4158444a756e5743335f727857325768755a34374a3050655f77737464446a5233744e6f2d4b5533337270564c446b6b6b66333639693747796a4d57315f35623153666c48716d30443679382d484f75395a725a4e585a355476484d67793673796f32597a71434634364b5863384d516f347630645846586959335462504a7964646f796e4e594b483078706f374d63353973426b654b615562686f546a5043586166676d4144506e4151514d6c4871744a2d64425f4d5664366d71527677483371666b79444d557354385a3850545533424c4f6a674a39745442527052527930334f5163774b686436496b7477464c6c4c35464377574d4f4c5245565f4c6a32685a6757395578436c6d434d4a3637636936786b7662625563516c2d41344b63634a31516969515f7871653438633141713668576466394d765a44413253536f62754d475a62323977653479726a646879774b596a5539755049554d513854624e52775f464359797a664533346f6e614871486975787054786f345a6d364d4e4843594457776a636a70656f6851616b34674d416264633838416e474556366a5a2d61696b70303072356547774368494a4d7252486d356d4a442d436a504f46453542423179414f70736b4c474267564672644d566967745a3759776e61483566322d454b5a376c497874513636346d65566352456d4c4149727930654e423674483563757272365965624f3774324c487678366b347259393474483366787a2d44377638366e6b6b72634a574b38654f3962585872524f674741797548594b36726b5a704b306165335136667270616937793631557746496650376e5736563657724a336a494d6b745071756630446642706650344242486f486451483135743249664c65666d42706a384e6d547479756936544a414267766a69664a306b584c4c4d3844326c734d46575362334770447347486f4c7939785432454963693272374f7830336b45775a3173456f6f34756e6d375964417a7169687358526c61747a6c733153674262476d483867584730675571536e5f7838365749656b756d5548786535474a5530566b4e474a566466396974573669765a375f77716966556f7163316f524a595054646a38');
INSERT INTO public.outputs VALUES ('job_06638645342982fe77cf9f814986', 0, '\x0167414141414142724c34773248395a3845316f304a694e71553132774c48764b74346f53675430544f646d4a30745572726b6d6b694770594238762d424165643352396130304f5278704b67704b726a616d57427143376e6f70546257795358434234575451773236385f796a41735f504a564f7470513d');
INSERT INTO public.outputs VALUES ('job_06638645342982fe77cf9f814986', 1, '\x0167414141414142724c34773269587273796e4237416f56383872513837566b6f7276455a6b76356f79693965496261422d794d6b524a716c614f365334424e477671344c795933716a543973324e49754764766a344b346f6f63564b6d36447556626c375f634d705253784b6c4b446f7232763235753254316169314469674839345257416174703773705662347471694c6f59464c663746385f65393134667057314d6472474f613068735556517a6342364b5f49672d466e37747a346a75513478374c714d306f33794e4449616e3277614751514a45386339636f425133764b755062386271564232696d2d4845365168616931303d');
INSERT INTO public.outputs VALUES ('job_0663864535f1e6b339d06bf4318b', 0, '\x0167414141414142724c347732574a316236794f4d5f34486a4467704a78674477395148787633766f6a536c78526d642d657a72704868756d764468315068593452475572504f5154546a734e44543256595174383573587452615078435970302d783457314d697a34636a6f427144344e5a47592d6857544946623254594d65784645386a4f304744744b736f7758786d31385779413348637241336434464969513d3d');
INSERT INTO public.outputs VALUES ('job_06638645392a5a2503d042eaabd4', 0, '\x0167414141414142724c347732724f37316e6c4971497435454b6e6f50346b317472686e686949556d556c4c7653574c654138375869464373316f436c4e3770334e36653278724372753466717050737131526b714b3475445f393956374259655a65336237567844514250734b725349387539545a384f5f34704157726476483944634c52617175497065745272416e514364597274346e49692d674f464443734f4d345a445f3057335a32436849696a774479374767567a3935583948733075746e5145376137306842324e47424e64736256357436516c3441356d746d56505651376c434a4c5669726662325237663964307051773d');
INSERT INTO public.results VALUES ('batch_06638644dbce1196273cf5b97dd0', 1, 'batch_req_06638644def6aca7153af6fff9db', 'item_06638644dd03273685b1a62fc413', true, false, 502, '\x007b226964223a2262617463685f7265715f30363633383634346465663661636137313533616636666666396462222c22637573746f6d5f6964223a2261222c22726573706f6e7365223a7b227374617475735f636f6465223a3230302c22726571756573745f6964223a226a6f625f30363633383634346463656335323663363338643366313334303235222c22626f6479223a7b226964223a22636d706c2d30363633383634346463656335323663363338643366313334303235222c226f626a656374223a22746578745f636f6d706c6574696f6e222c2263726561746564223a313739383237383139322c226d6f64656c223a2274696e79222c2263686f69636573223a5b7b22696e646578223a302c226c6f6770726f6273223a6e756c6c2c2266696e6973685f726561736f6e223a226c656e677468222c2274657874223a227b5c22efbfbd227d5d2c227573616765223a7b2270726f6d70745f746f6b656e73223a322c22636f6d706c6574696f6e5f746f6b656e73223a342c22746f74616c5f746f6b656e73223a362c2270726f6d70745f746f6b656e735f64657461696c73223a7b226361636865645f746f6b656e73223a307d7d7d7d2c226572726f72223a6e756c6c7d');
INSERT INTO public.results VALUES ('batch_06638644dfe8316d4a17b106c86b', 1, 'item_06638644e24bd34754e9bbe67d4f', 'item_06638644e017b912578da65626b0', true, false, 435, '\x007b226964223a226974656d5f30363633383634346532346264333437353465396262653637643466222c22646f63756d656e745f6964223a2261222c22737461747573223a22737563636565646564222c2273756d6d617279223a22402066616c7365efbfbd6561efbfbd206173732073746574206c6174207374686572696467efbfbdefbfbd222c226572726f72223a6e756c6c2c2263686172616374657273223a31332c2273656374696f6e73223a5b7b227374617274223a302c22656e64223a31332c2273756d6d617279223a22402066616c7365efbfbd6561efbfbd206173732073746574206c6174207374686572696467efbfbdefbfbd227d5d2c22666c616773223a5b226375745f6f6666225d2c22636163686564223a66616c73652c227573616765223a7b2270726f6d70745f746f6b656e73223a33362c22636f6d706c6574696f6e5f746f6b656e73223a31362c22746f74616c5f746f6b656e73223a35322c226361636865645f746f6b656e73223a307d7d');
INSERT INTO public.results VALUES ('batch_0663864534df88a0b85cf625f277', 1, 'batch_req_0663864537bbe031e109e29e56ac', 'item_066386453603949231e0e1d2bc92', true, false, 509, '\x0167414141414142724c3477325a3564544c364a697241477a774970615037466473424f30764b4839442d5a74585f617239526869632d4a3531304f7241314b784d32334c39304957356543336e4c584e374b4f376c2d4b7a746c74496c6938387752736d6e6742693276736b59542d5a6b57736e586d62616c567748597464754658682d657856666162726548712d326c576e377079543539444c30535738767046436b614862784535386d5f6243516b67634a465066374b54786354735a7a42614b71666931596c4a54777056364635414153514f77646f6739765970396c6161416852567366384974505365554673617a303743545a4235706a514b66723848464c5379424e68537872573546626174713543616d625843786567466b4f692d355334434e6e724e39446670455058653773586a3862714c4f63627566477a784f54683052377943556e59646d6d644a477948566b506f346a68435849414266424672304e6b3075797373696d33714a41763477695743677254565a48315a4b63777a2d595158552d3575716f4137636b3339666c643942594b44374c45332d6368704730426457424338464c37375a76496647473154646447735f6f634a5873554b6c334c696b3061394c357556746362746e464e51324f544e4c7a536359686b475a654248434b6f6f455a4759425a324876794d54623249695a5073632d317a41524c4c3634386a4557536b48564451547a6a6e764e4e307135586d68786b534d7954326242594a5f49435a5266497a6b374f6574524f714c382d4768667177564948424541374b67316a7061526f4c6e68645245515847466b69386235686847675a47592d644e7662456c54424f5a64587a74317241354839537831314f396b72625933594a695050615a4b39557170684a624f7279486149566a38534b644c4d6c494b5f6147786651534473462d796733686a7879457757693270595a6542327a633673566f');
INSERT INTO public.results VALUES ('batch_0663864538760b566ea844238a38', 1, 'item_066386453a2fa5968312b529e331', 'item_0663864538a8c08c4756970db966', true, false, 435, '\x0167414141414142724c347732536f44476468624e62776f57787733423563364a302d5452577353576d6e6a7265655a4c74464137326a34414678754546436d6c663261715f4455645a3449465244462d54795875456336334268683568676d56706232306e4745702d647952504841576973444e4c623943466548586f6b666c6a794a32436f4f44613779366b566f376e637355316e362d354c4667636930665476434a6b70637757354750547a5648424a4251526f6c32425a5a6b513765356b61344d584636455a755134574f532d49736f52597967666b6a68767038534d496b5044686946487a696948626f555873455076635047506953304a4b4c4377507657305652514b436c4d4850416636646a314c57437068355564555a795047314a44675747705f565a6c456f645a57314b56744f2d4c536a6f346c396339666b3359684b314e67484754687a4f314b685f31346868494b7932677a682d6747792d6b517939326a6f645478465957357a73486c464d4c506571635344375863364352366b386b4a453739494e485661763332355f4778385a34744b71583747376b504f466743466f584376545732336c3634515f39316c2d375166445867475a73326467463156753937315156344a6c66526d43717a386447727371334636474a334c4d68665853586e4e586247516d7a67524963685654527378786d784c612d67785a71344f3454797162713275726f644165743679334474547a62534f55514778704d39714c78354e6c56596a3049304a65314152786d497164655f74435a5868324762352d705144');
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (kind, subject_id);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (owner, model, name);
ALTER TABLE ONLY public.file_parts
    ADD CONSTRAINT file_parts_pkey PRIMARY KEY (file_id, "position");
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.flows
    ADD CONSTRAINT flows_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.models
    ADD CONSTRAINT models_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.outputs
    ADD CONSTRAINT outputs_pkey PRIMARY KEY (job_id, "position");
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (batch_id, "position");
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX api_keys_active ON public.api_keys USING btree (name) WHERE (revoked_at IS NULL);
CREATE INDEX batches_by_end ON public.batches USING btree (finished_at);
CREATE INDEX batches_by_owner ON public.batches USING btree (owner, id);
CREATE UNIQUE INDEX batches_idempotent ON public.batches USING btree (owner, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX chores_due ON public.chores USING btree (kind, due_at) WHERE (worker_id IS NULL);
CREATE INDEX chores_leased ON public.chores USING btree (worker_id) WHERE (worker_id IS NOT NULL);
CREATE INDEX files_by_age ON public.files USING btree (created_at);
CREATE INDEX files_by_batch ON public.files USING btree (batch_id) WHERE (batch_id IS NOT NULL);
CREATE INDEX files_by_owner ON public.files USING btree (owner, id);
CREATE INDEX items_by_batch ON public.items USING btree (batch_id, state, "position");
CREATE INDEX jobs_by_batch ON public.jobs USING btree (batch_id, id) WHERE (batch_id IS NOT NULL);
CREATE INDEX jobs_by_deadline ON public.jobs USING btree (deadline) WHERE (deadline IS NOT NULL);
CREATE INDEX jobs_by_end ON public.jobs USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX jobs_by_owner ON public.jobs USING btree (owner, id);
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, id);
CREATE UNIQUE INDEX jobs_idempotent ON public.jobs USING btree (owner, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX jobs_queued ON public.jobs USING btree (flow_id, rank) WHERE ((state)::text = 'queued'::text);
CREATE INDEX jobs_reusable ON public.jobs USING btree (request_hash) WHERE ((state)::text = 'succeeded'::text);
CREATE INDEX jobs_running ON public.jobs USING btree (worker_id) WHERE ((state)::text = 'running'::text);
CREATE INDEX jobs_with_fallback ON public.jobs USING btree (model, fallback_model) WHERE (fallback_model IS NOT NULL);
CREATE UNIQUE INDEX results_by_id ON public.results USING btree (id);
CREATE INDEX webhooks_by_end ON public.webhooks USING btree (finished_at);
CREATE INDEX webhooks_by_owner ON public.webhooks USING btree (owner, id);
