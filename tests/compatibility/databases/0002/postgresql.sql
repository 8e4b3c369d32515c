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
    lease character varying COLLATE pg_catalog."C",
    lane character varying COLLATE pg_catalog."C",
    bookmark json,
    timed_at double precision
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
    last_turn double precision NOT NULL,
    min_context integer,
    unreadable_with character varying COLLATE pg_catalog."C"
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
    later_tokens integer NOT NULL,
    name_hash character varying COLLATE pg_catalog."C"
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
    finished_at double precision,
    rescued_at double precision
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
CREATE TABLE public.retries (
    batch_id character varying NOT NULL COLLATE pg_catalog."C",
    through integer NOT NULL,
    reached integer NOT NULL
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
    lease_until double precision NOT NULL,
    lease_seconds double precision,
    presence integer
);
INSERT INTO public.alembic_version VALUES ('0002');
INSERT INTO public.api_keys VALUES ('f2b47dcdf9d1144374442d472d0a5c3ae083a71842d53daf8b4bf1ee569c58ed', 'team', 'solq_CFvL', false, NULL, NULL, 1798516093.767943, NULL);
INSERT INTO public.batches VALUES ('batch_0663bda91783acb302e21c910084', 'team', '/v1/maps', 'tiny', '\x007b226f7074696f6e73223a7b2270726f6d7074223a227b7b69647d7d222c226669656c6473223a5b226b3a612c62225d7d2c226d65746164617461223a6e756c6c2c2262756c6b5f6f6e6c79223a66616c73652c227461626c65223a7b22636f6c756d6e73223a5b226964222c226e225d2c226172726f775f736368656d61223a6e756c6c7d7d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 66, 8, 0, 0, 0, 1, 19, 8, 0.0460660457611084, 1798516097.197766, 1798516097.126077, 1798516097.136218, NULL, NULL, NULL, 1798516097.225604);
INSERT INTO public.batches VALUES ('batch_0663bda94c8985637be77b7e8ac2', 'team', '/v1/maps', 'tiny', '\x0167414141414142724d79324543456b6a6c666f4d37754b555237434a635646556c4d676c4e567064435f4d75566e353343496774626e524a52304c52797654696c4c554844703975476e66466777374f57616e34585a6a556866667a4e78656534423174684e5744337a494f3552384b4f42426e394c5876324c42314e57764e554e643145412d75466c4168787768665675574f4f616d7878375374447234587448475a554d51455358434d647545613653496737466176526a4b545434695f467844716f686846414f6c34593837326c614e70585249696c4b5f595f626576416a47487562416466504745754f59376145485a414b3748525737325f49304b503532695a4a442d506d4832', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 66, 8, 0, 0, 0, 1, 19, 8, 0.03982090950012207, 1798516100.667068, 1798516100.602002, 1798516100.614519, NULL, NULL, NULL, 1798516100.698932);
INSERT INTO public.batches VALUES ('batch_0663bda950b90cc0eff28fbeba45', 'team', '/v1/summaries', 'tiny', '\x0167414141414142724d7932452d74725a6b612d6d4f337939626e627763516c36346a434b6d34723539723738596c6a41767046577a6d6f5831306f47616a542d7178304a374c72434445744247305f7169745f7964715574723256514f67786366634246524b48767a51473746774e57507951625648636b697871414e577149614c2d73692d4f613245553965686862436c707a73434c68465f5a765a59464d5178465677657638722d4b6b7776655a6164565a7a75627573514865376254503961784f76347834765f2d4e716c61366d684b6c3448796f566244437575337470513d3d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 36, 16, 0, 0, 0, 1, 37, 16, 0.011847972869873047, 1798516100.916698, 1798516100.878205, 1798516100.883452, NULL, NULL, NULL, 1798516100.938906);
INSERT INTO public.batches VALUES ('batch_0663bda919f7158654d4b91a6b15', 'team', '/v1/completions', 'tiny', '\x007b22696e7075745f66696c655f6964223a2266696c655f30363633626461393137323832363932646465303235363461396630222c22656e64706f696e74223a222f76312f636f6d706c6574696f6e73222c22636f6d706c6574696f6e5f77696e646f77223a22323468222c226d65746164617461223a6e756c6c2c226d6f64656c223a6e756c6c2c22776562686f6f6b5f75726c223a6e756c6c2c226d6f64656c73223a5b2274696e79225d2c2262756c6b5f6f6e6c79223a66616c73657d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 2, 4, 0, 0, 0, 1, 2, 4, 0.018306970596313477, 1798516097.356504, 1798516097.286917, 1798516097.325395, NULL, 1798602497.286917, NULL, 1798516097.377738);
INSERT INTO public.batches VALUES ('batch_0663bda94edc04261b9e3577cfec', 'team', '/v1/completions', 'tiny', '\x0167414141414142724d7932454959787377596d4f644c6d576d4135416358634a51616f53514b4d6a6e356653704e6450506f6e582d71326441563642446a30326d64417869757570363857744830554f6e6475764d544e5477466464694d7565654b5462673253566534796763456741715137565842705f4a51684749316745725f38616f776334696e6c366a743644354633735553664d6945797244396137764c475f393739714e327a4f69796e4770474d7a79427a796a35596a304e4e4276616e644352316f694a6e63384f69396d2d476e6c38794146662d714c7565394350304f4c5f6a76713457427651585f6d30475a5536516c56644642662d6231543652657131736b4271776643696b3868654261477459546b31496c7448486269796a4b3471726a643471554c71414b5f6d6642494733376b51394b5a4b65414157476b3856586a32786a79776d65476d6f77304763574544562d70416d783079773d3d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 2, 4, 0, 0, 0, 1, 2, 4, 0.009861946105957031, 1798516100.821698, 1798516100.755572, 1798516100.803139, NULL, 1798602500.755572, NULL, 1798516100.841428);
INSERT INTO public.batches VALUES ('batch_0663bda91bddb922f0183be762ea', 'team', '/v1/summaries', 'tiny', '\x007b226f7074696f6e73223a7b226d61785f746f6b656e73223a31362c227374796c65223a226175746f222c22626172655f726f775f696473223a747275657d2c226d65746164617461223a6e756c6c2c2262756c6b5f6f6e6c79223a66616c73657d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 36, 16, 0, 0, 0, 1, 37, 16, 0.016111135482788086, 1798516097.4623, 1798516097.411197, 1798516097.415072, NULL, NULL, NULL, 1798516097.489537);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/0.1', 1);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/0.05', 3);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/sum', 0.13263225555419922);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/0.05', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/sum', 0.1406261920928955);
INSERT INTO public.counters VALUES ('team', 'tiny', 'completion_tokens', 100);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/0.05', 4);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/sum', 0.2326982021331787);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/0.05', 4);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/sum', 0.2326982021331787);
INSERT INTO public.counters VALUES ('team', 'tiny', 'prompt_tokens', 274);
INSERT INTO public.counters VALUES ('team', 'tiny', 'succeeded', 10);
INSERT INTO public.counters VALUES ('', 'tiny', 'accepted_draft_tokens', 3);
INSERT INTO public.counters VALUES ('', 'tiny', 'computed_tokens', 361);
INSERT INTO public.counters VALUES ('', 'tiny', 'drafted_tokens', 39);
INSERT INTO public.counters VALUES ('', 'tiny', 'generated_tokens', 100);
INSERT INTO public.counters VALUES ('', 'tiny', 'step_microseconds', 22325);
INSERT INTO public.counters VALUES ('', 'tiny', 'steps', 97);
INSERT INTO public.file_parts VALUES ('file_0663bda917282692dde02564a9f0', 0, '\x007b22637573746f6d5f6964223a202261222c20226d6574686f64223a2022504f5354222c202275726c223a20222f76312f636f6d706c6574696f6e73222c2022626f6479223a207b226d6f64656c223a202274696e79222c202270726f6d7074223a202248656c6c6f222c20226d61785f746f6b656e73223a20347d7d');
INSERT INTO public.file_parts VALUES ('file_0663bda94c541cd0fc3f5d529d9b', 0, '\x0167414141414142724d793245327778524f764d6c343845366449496b464a5f617573715a6e616467776b526b58426a6734685070317777495f525f7345327335764e58587a76475f63646761484931444b625462456d646a3271734d77316837374537737a585937457463704e4453492d49646e46305173676c4568534f6a6f6f31346e324a30613366644e61316f745a5739786d797966356b39314657557450414c4256616471376753695f31633372344b78304356656555594b5f48706a6c655f6c542d67443948444c45664830345f56736f304d76476974644370465644487445576661656b72355341546a63435f61635947413d');
INSERT INTO public.files VALUES ('file_0663bda917282692dde02564a9f0', 'team', '\x0022e8afb7e6b1822e6a736f6e6c22', 'batch', 125, true, NULL, 1798516097.100711);
INSERT INTO public.files VALUES ('file_0663bda919f7158654d4b91a6b15_output', 'team', '\x002262617463685f303636336264613931396637313538363534643462393161366231355f6f75747075742e6a736f6e6c22', 'batch_output', 575, true, 'batch_0663bda919f7158654d4b91a6b15', 1798516097.377738);
INSERT INTO public.files VALUES ('file_0663bda94c541cd0fc3f5d529d9b', 'team', '\x0167414141414142724d7932457865626638434b5375326d50306f447663446d4d476536496c2d64316639655766487750724a7551744c5a433274744e47685158656a354f4a4f474f464a4239553163536a6e5a5832347350414c4d546341465855513d3d', 'batch', 125, true, NULL, 1798516100.58558);
INSERT INTO public.files VALUES ('file_0663bda94edc04261b9e3577cfec_output', 'team', '\x0167414141414142724d79324545746c614c326e71746f316c6f4e784b637739454b3361576e5550334d5662635937467242414543783963634b6535435466456c68376154467962665172464d5077726d52543245574f464e4a4e7a66425a7546634870523173785176786968485a535332583449676a487637684a6e7a5a66495953466866704c675f36394a727961536e66534c52324556462d6737574b514534513d3d', 'batch_output', 571, true, 'batch_0663bda94edc04261b9e3577cfec', 1798516100.841428);
INSERT INTO public.flows VALUES ('02cbccd407db1781a575c56f', 'tiny', 1, 'team', NULL, false, 1798516101.089673, NULL, NULL);
INSERT INTO public.items VALUES ('item_0663bda950de8d4d3031b82fc976', 'batch_0663bda950b90cc0eff28fbeba45', 0, 'succeeded', '\x0167414141414142724d79324530454e3656516836303457685349776b61654e65624a553369584d39596c5879416e7a586e2d49764c486e31577336645857664c7179536361624d524d515733654c35746d4a515973326934734454587864303059753233314c31754d30694d675a52726b337a4333346f4349766876654d48565f30504c51554d4235464272707863466b5253444e375432734a2d37567a364261773d3d', NULL, NULL, '["job_0663bda9510fd2060ffac6d67f84"]', 0, 0, 0, '9790688513fae799be4b074d675aa9870f52c73719b30b0de14a0b99d5f11d62');
INSERT INTO public.items VALUES ('item_0663bda917b44fec456337d0e77f', 'batch_0663bda91783acb302e21c910084', 0, 'succeeded', '\x007b22696e646578223a302c2263656c6c73223a5b22303037222c5b226e756d626572222c22312e35225d5d7d', NULL, NULL, '["job_0663bda917b0811ddf3c85f9d52d"]', 0, 0, 0, NULL);
INSERT INTO public.items VALUES ('item_0663bda91a73f2f442aed863b605', 'batch_0663bda919f7158654d4b91a6b15', 1, 'succeeded', '\x007b22637573746f6d5f6964223a2261222c22626f6479223a7b226d6f64656c223a2274696e79222c2270726f6d7074223a2248656c6c6f222c226d61785f746f6b656e73223a347d2c22696e646578223a307d', NULL, NULL, '["job_0663bda91a6d470f152f097391cc"]', 0, 0, 0, '4a9924785a31efad38dd762aa3b466944f4e3d7b6e063a85731339aa672a7c16');
INSERT INTO public.items VALUES ('item_0663bda91bf364bd1ba5b481f64d', 'batch_0663bda91bddb922f0183be762ea', 0, 'succeeded', '\x007b226964223a2261222c2274657874223a22412072697665722072756e732e222c22696e646578223a302c2269735f736f6c65223a747275657d', NULL, NULL, '["job_0663bda91c32a4e7bc1a760d7081"]', 0, 0, 0, '4a9924785a31efad38dd762aa3b466944f4e3d7b6e063a85731339aa672a7c16');
INSERT INTO public.items VALUES ('item_0663bda94cc6c264d4fc95a81c1c', 'batch_0663bda94c8985637be77b7e8ac2', 0, 'succeeded', '\x0167414141414142724d79324547334a4a4d6339796972415263654c47754f366a667661556a484c676b6e5f7073555f415455624f62423530703530764e624a43464b6669616e664c497a734a4e4a53316346596444524539664c5f434d6d64625466626b7165365f7a4a375f3555644d3453334e697858314730736c654b7231777847456d52483961566153', NULL, NULL, '["job_0663bda94cc1283e7a02485fa36e"]', 0, 0, 0, NULL);
INSERT INTO public.items VALUES ('item_0663bda94f78f8e38c8a25eed086', 'batch_0663bda94edc04261b9e3577cfec', 1, 'succeeded', '\x0167414141414142724d79324546507a437037636c49764441695849564e5368745771335a6c636b555f43467349694364314563304a54593251446a3566564d69445861664b44666f776d2d56634f4a4b48316d4d775a4c76326c7a69464b726d4e6f367051517444435642452d354c384b7179796b61546b4c79634c7a38512d396d32755f4e7a33376976776967616a43344438795a7949684c6e7a436f7a4a794e7470786e324a7942524f444d666566486f6c6b79475f596e73733874332d493533484159666b3738737a', NULL, NULL, '["job_0663bda94f6e689e393a29c9bbc6"]', 0, 0, 0, '9790688513fae799be4b074d675aa9870f52c73719b30b0de14a0b99d5f11d62');
INSERT INTO public.jobs VALUES ('job_0663bda916085658b4196b10260c', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_0663bda916085658b4196b10260c', 'succeeded', '\x007b2274657874223a22e4b896e7958c5c7530303030222c226d61785f746f6b656e73223a362c226c6f6770726f6273223a312c2272657475726e5f746f6b656e5f696473223a747275652c226d65746164617461223a7b22726f77223a317d7d', NULL, 1940317498648245233, 19, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', '\x005b312c38372c3335372c3230312c3136332c3131392c3234372c3136362c3234362c3233372c3139312c322c3230312c312c36372c3335352c3333362c3332302c3230315d', 19, 6, 0, false, 'length', NULL, 1798516097.029427, 0, NULL, 1798516097.047529, 1798516097.047529, 1798516097.081896, 1798516097.081896, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda917b0811ddf3c85f9d52d', 'team', 'tiny', 2, '3045a466a86fdccfbe96c64d', '000000000job_0663bda917b0811ddf3c85f9d52d', 'succeeded', '\x007b226d65737361676573223a5b7b22726f6c65223a2273797374656d222c22636f6e74656e74223a22416e7377657220776974682061204a534f4e206f626a656374207468617420686173207468657365206669656c64733a5c6e2d205c226b5c223a206f6e65206f66205c22615c222c205c22625c22227d2c7b22726f6c65223a2275736572222c22636f6e74656e74223a22303037227d5d2c226d61785f746f6b656e73223a6e756c6c2c2274656d7065726174757265223a302e302c22726573706f6e73655f666f726d6174223a7b2274797065223a226a736f6e5f736368656d61222c226a736f6e5f736368656d61223a7b226e616d65223a22726f77222c22736368656d61223a7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226b223a7b22656e756d223a5b2261222c2262225d7d7d2c227265717569726564223a5b226b225d2c226164646974696f6e616c50726f70657274696573223a66616c73657d7d7d2c227072696f72697479223a226c6f77222c2264656661756c745f6d61785f746f6b656e73223a313039387d', NULL, 2455526031879085352, 19, 'd9a0028bdf63762bb90a53bc48270ab191b5e0269f4b80fa94481c52713490ed', NULL, NULL, NULL, 'batch_0663bda91783acb302e21c910084', 'item_0663bda917b44fec456337d0e77f', 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 66, 8, 0, false, 'stop', NULL, 1798516097.136218, 0, NULL, 1798516097.1517, 1798516097.1517, 1798516097.197766, 1798516097.197766, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda91a6d470f152f097391cc', 'team', 'tiny', 2, 'f5be7a301eb68dc5472398be', '000000001job_0663bda91a6d470f152f097391cc', 'succeeded', '\x007b2270726f6d7074223a2248656c6c6f222c226d6f64656c223a2274696e79222c226d61785f746f6b656e73223a342c226c6f6770726f6273223a6e756c6c2c227072696f72697479223a226c6f77227d', NULL, 7704397899060039599, 2, NULL, NULL, NULL, NULL, 'batch_0663bda919f7158654d4b91a6b15', 'item_0663bda91a73f2f442aed863b605', 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 2, 4, 0, false, 'length', NULL, 1798516097.316133, 0, NULL, 1798516097.338197, 1798516097.338197, 1798516097.356504, 1798516097.356504, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda91991327d53b341f35db1', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_0663bda91991327d53b341f35db1', 'succeeded', '\x007b226d65737361676573223a5b7b22726f6c65223a2275736572222c22636f6e74656e74223a2248656c6c6f227d5d2c226d6f64656c223a2274696e79222c226d61785f746f6b656e73223a31362c22726573706f6e73655f666f726d6174223a6e756c6c2c226c6f6770726f6273223a6e756c6c2c227472756e63617465223a226572726f72227d', '\x007b22696e737472756374696f6e73223a6e756c6c2c2270726576696f75735f726573706f6e73655f6964223a6e756c6c2c226261636b67726f756e64223a66616c73652c2273746f7265223a747275657d', 3760893901811098649, 14, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 14, 16, 0, false, 'length', NULL, 1798516097.258807, 0, NULL, 1798516097.26428, 1798516097.26428, 1798516097.274878, 1798516097.274878, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda94b40f4b6d22cb2f1acf6', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_0663bda94b40f4b6d22cb2f1acf6', 'succeeded', '\x0167414141414142724d7932455049427a5f5858505352306a654b2d737a5f506b7a326a685144424744727855555076527745625a6a7a57736f77655f6d74563250646b4674435a715f6532446b4e654242484f56745244686556364c303554756d534478412d512d67786b3649464f54545333464845354d72513236672d6163706b3876725669306c727951453679634d62745a5768303352536d63544163624e6b3231334e6e672d446b5a745678797a426f784e6a6937755f77626835347630445f4a6e4250334c6638797762686859564a7642624b4d786a4d447547644261413d3d', NULL, 4632987775430689447, 19, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', '\x0167414141414142724d7932454a475636475942353655766e6347414d395a5449426e5534475f53577162325130574630515273564f75317367364a583172523833344a3153725438797135684e737074554633774c65574878393446553363345658546c4446534c685131442d7653515f5059506c394354336a5a347354346b33714a564261635f493758555276397a4a52636d38526978686e4453315948364c6542426d413164424a796f36576878666c69474941513d', 19, 6, 0, false, 'length', NULL, 1798516100.517752, 0, NULL, 1798516100.53279, 1798516100.53279, 1798516100.564451, 1798516100.572445, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda91c32a4e7bc1a760d7081', 'team', 'tiny', 2, '4eb44c5f3cc9d24183ef59a9', '000000000job_0663bda91c32a4e7bc1a760d7081', 'succeeded', '\x007b2274657874223a22412072697665722072756e732e5c6e5c6e53756d6d6172697a652074686520746578742061626f766520696e206f6e652073656e74656e63652e222c226d61785f746f6b656e73223a31362c2274656d7065726174757265223a302e302c2273656564223a6e756c6c2c22726573706f6e73655f666f726d6174223a6e756c6c2c227072696f72697479223a226c6f77222c226361636865223a747275657d', NULL, 332343112556519141, 37, '66968909eb3c4db70d423fd10f5a3698f7eb0290970f1ff499086ec2631d2ae3', NULL, NULL, NULL, 'batch_0663bda91bddb922f0183be762ea', 'item_0663bda91bf364bd1ba5b481f64d', 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 36, 16, 0, false, 'length', NULL, 1798516097.432643, 0, NULL, 1798516097.446189, 1798516097.446189, 1798516097.4623, 1798516097.4623, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda94cc1283e7a02485fa36e', 'team', 'tiny', 2, 'c274f9185d30b969eb9c1ad6', '000000000job_0663bda94cc1283e7a02485fa36e', 'succeeded', '\x0167414141414142724d793245334b45755977742d6b6c4e54445a47643455576e6736693443474c3772396473647256726169434e6e724563705f3438573235674f445431637767447635484262462d5676464b543938764b2d514830486f385f6b6152774e6d472d6a53476c42417174356f794c4838636d31474c6652666f656a49644f3072303875623342796b5f5337327a58386939476f426254463958727256314f4b6e656d7a336a6e32714636624b354e6c787a46574b446434766b2d524654484b647a304c52555950627a44676b6b72337a395a4a3676586a31614c62776e4b797065554f4a584369355541645a6b4e724a53325350394d65556f494a7a626d33536b4f5633456b5156516943396535566c79653156796132337049563345443759717661415637644f34626b6e6770504371695661345a7a56344137776645526532737734535f335750633365526150586e4d67326a47586234523537594e75554e365144706374657762584e365633376f6931694335415571465152346c5855675034396f775777737962596c677a7555376c756c575a53365132716c4c6f773754614b634574306d5972477977342d7235764e6375324c7a4e55744362675473735952775a445a6d6d5f42774f757133484c4f67417979743551736c5f7a5a676c76456f7a4356376a4c756453534349696c5f6b79777759517468444e455a4a37302d31564f58766e496f7269446d71743338436e5f6c6f63557a4f485446627a6667656b7032786364576632784f3666705779575f78306a72503437787231726d36495a4333305463786b34712d614b3236786c3450426b4632502d3833765f64724d73323630725750504b75786b3d', NULL, 9189691077674695075, 19, '81fae3e821fc37d8b00314155af35ebfdb785f72ef376b690ebf22da7505b319', NULL, NULL, NULL, 'batch_0663bda94c8985637be77b7e8ac2', 'item_0663bda94cc6c264d4fc95a81c1c', 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 66, 8, 0, false, 'stop', NULL, 1798516100.614519, 0, NULL, 1798516100.627247, 1798516100.627247, 1798516100.667068, 1798516100.667068, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda94e596dccaf94793b9153', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_0663bda94e596dccaf94793b9153', 'succeeded', '\x0167414141414142724d793245575a706d744e505f556c4252416b6d4e755f66443161365534774b3854386c45464364514e5349495755437474464c346954356d627178456e754a36463161434954776d76367a43386549714655775269672d6d796544784e486459556c44755a474e546b31356639576c486f414b3843393150547751495f6474755337347a4e694e697a4b7a4d3058725253597850474f694c7a6751507a597442344e6c4d674b4575516170434d314345684776473241724f384d306d32337a6e3152392d54337049546c344a5f59584877597454706468395a4b774c4f58716139722d30506167766c654c6363517741703148716b6c4671447945356267504e63676764', '\x0167414141414142724d793245775f4c6e4e4f34774c2d34557078565141432d354469324c753058426e58486f616a31396d417836437251535855672d5565736a58457155796f684b3657446d5071616446584d515062684b3843674158584641415a44307676396f3061734d2d6d72594455486461334f687770756d395277557073506f624c4373444c7647524f6d5637573355496175653171587277306230365f744f68414f4c786538616d454c5a55566331417841344e684b69383873777335556631777a517a6f4470', 3741660086948335615, 14, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 14, 16, 0, false, 'length', NULL, 1798516100.721597, 0, NULL, 1798516100.726722, 1798516100.726722, 1798516100.73899, 1798516100.73899, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda94f6e689e393a29c9bbc6', 'team', 'tiny', 2, '8bd8a74c60bb2bceee6aec37', '000000001job_0663bda94f6e689e393a29c9bbc6', 'succeeded', '\x0167414141414142724d7932453145396e47496b6d71773257616844354e5551596a5571677463684b76315870676c726c423037724a55554b664b756f506b7837515668384b584442634e773545653758615a335670545f3568593373787a6144536c576750666e5830425a35587a456635524f5247563734626959495645656256584d6653486977624f6f7764417a76794671657a39686171434d754e78546c713047486e465976794242314341646c56685f626c306a706e577a6969384e6145334f2d566a415331434870', NULL, 5586777068151015077, 2, NULL, NULL, NULL, NULL, 'batch_0663bda94edc04261b9e3577cfec', 'item_0663bda94f78f8e38c8a25eed086', 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 2, 4, 0, false, 'length', NULL, 1798516100.790956, 0, NULL, 1798516100.811836, 1798516100.811836, 1798516100.821698, 1798516100.821698, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda9510fd2060ffac6d67f84', 'team', 'tiny', 2, 'b27d92b1f0db9aefae97e862', '000000000job_0663bda9510fd2060ffac6d67f84', 'succeeded', '\x0167414141414142724d79324577626d616c32523775566a7274396863627859465a58544d663639576a38564b68613556706431595764614d5643614651594744336a4d30713052644741727a426e6d347830434a744862545559687369426634664378535f527554694d6f2d7835616f366e59704a767144746f6f3039364871523149537838563338354677534c3839346b4f5164374770594b617a547765766556735f5458657179397a5f6541794f776d32714b4546344c68356f74417a59584a79356e657737392d48345878315f4631586764485a724c592d534f51734376464c54776b7468617834567a7957454f34316d4a6f2d3058435f6f5447707742784b3044746d63585a4b732d7874657a6e4d6b4f4a476146655f39697a6b50757269413746384442755f355035676235534a79737a673d', NULL, 359536829919503231, 37, 'fca19e23a39b426bf7b3dee543f08b630de92da922f4a34586cc678dcb86ca87', NULL, NULL, NULL, 'batch_0663bda950b90cc0eff28fbeba45', 'item_0663bda950de8d4d3031b82fc976', 1, 0, 1, NULL, 'd1eb99c729a5e5c8788a67579c70f13a', NULL, 36, 16, 0, false, 'length', NULL, 1798516100.898867, 0, NULL, 1798516100.90485, 1798516100.90485, 1798516100.916698, 1798516100.916698, NULL);
INSERT INTO public.jobs VALUES ('job_0663bda953f6752bb3368deba6d4', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_0663bda953f6752bb3368deba6d4', 'queued', '\x0167414141414142724d79324665375952426b2d4d4c426f586471494e6e646265766c54445631532d435233436d4f6e66316b6847536466494a586a73705559767546674f5843342d37463769617868585f7468444f59416965786f416b396136306f3057566e66484b5475554b5f526d6f5634425741635f4752476d4e685979434e6a4f6b4e6239754c342d45795279394e5179413770594e314b336333306779413d3d', NULL, 1, 15, '62b9c4a3751de2d557d06ca488aa864477cd6210e7c857a55c7d1372e678b44f', NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, NULL, NULL, 15, 0, 0, false, NULL, NULL, 1798516101.085552, 0, NULL, 1798516101.089672, 1798516101.089672, NULL, NULL, NULL);
INSERT INTO public.models VALUES ('tiny', 'd1eb99c729a5e5c8788a67579c70f13a', 2048, '{"name": "tiny", "fingerprint": "d1eb99c729a5e5c8788a67579c70f13a", "context_length": 2048, "vocab_size": 420, "tokenizer_json": "{\"version\":\"1.0\",\"truncation\":null,\"padding\":null,\"added_tokens\":[{\"id\":0,\"content\":\"<|endoftext|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true},{\"id\":1,\"content\":\"<|im_start|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true},{\"id\":2,\"content\":\"<|im_end|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true}],\"normalizer\":null,\"pre_tokenizer\":{\"type\":\"ByteLevel\",\"add_prefix_space\":false,\"trim_offsets\":true,\"use_regex\":true},\"post_processor\":null,\"decoder\":{\"type\":\"ByteLevel\",\"add_prefix_space\":true,\"trim_offsets\":true,\"use_regex\":true},\"model\":{\"type\":\"BPE\",\"dropout\":null,\"unk_token\":null,\"continuing_subword_prefix\":null,\"end_of_word_suffix\":null,\"fuse_unk\":false,\"byte_fallback\":false,\"ignore_merges\":false,\"vocab\":{\"<|endoftext|>\":0,\"<|im_start|>\":1,\"<|im_end|>\":2,\"!\":3,\"\\\"\":4,\"#\":5,\"$\":6,\"%\":7,\"&\":8,\"''\":9,\"(\":10,\")\":11,\"*\":12,\"+\":13,\",\":14,\"-\":15,\".\":16,\"/\":17,\"0\":18,\"1\":19,\"2\":20,\"3\":21,\"4\":22,\"5\":23,\"6\":24,\"7\":25,\"8\":26,\"9\":27,\":\":28,\";\":29,\"<\":30,\"=\":31,\">\":32,\"?\":33,\"@\":34,\"A\":35,\"B\":36,\"C\":37,\"D\":38,\"E\":39,\"F\":40,\"G\":41,\"H\":42,\"I\":43,\"J\":44,\"K\":45,\"L\":46,\"M\":47,\"N\":48,\"O\":49,\"P\":50,\"Q\":51,\"R\":52,\"S\":53,\"T\":54,\"U\":55,\"V\":56,\"W\":57,\"X\":58,\"Y\":59,\"Z\":60,\"[\":61,\"\\\\\":62,\"]\":63,\"^\":64,\"_\":65,\"`\":66,\"a\":67,\"b\":68,\"c\":69,\"d\":70,\"e\":71,\"f\":72,\"g\":73,\"h\":74,\"i\":75,\"j\":76,\"k\":77,\"l\":78,\"m\":79,\"n\":80,\"o\":81,\"p\":82,\"q\":83,\"r\":84,\"s\":85,\"t\":86,\"u\":87,\"v\":88,\"w\":89,\"x\":90,\"y\":91,\"z\":92,\"{\":93,\"|\":94,\"}\":95,\"~\":96,\"\u00a1\":97,\"\u00a2\":98,\"\u00a3\":99,\"\u00a4\":100,\"\u00a5\":101,\"\u00a6\":102,\"\u00a7\":103,\"\u00a8\":104,\"\u00a9\":105,\"\u00aa\":106,\"\u00ab\":107,\"\u00ac\":108,\"\u00ae\":109,\"\u00af\":110,\"\u00b0\":111,\"\u00b1\":112,\"\u00b2\":113,\"\u00b3\":114,\"\u00b4\":115,\"\u00b5\":116,\"\u00b6\":117,\"\u00b7\":118,\"\u00b8\":119,\"\u00b9\":120,\"\u00ba\":121,\"\u00bb\":122,\"\u00bc\":123,\"\u00bd\":124,\"\u00be\":125,\"\u00bf\":126,\"\u00c0\":127,\"\u00c1\":128,\"\u00c2\":129,\"\u00c3\":130,\"\u00c4\":131,\"\u00c5\":132,\"\u00c6\":133,\"\u00c7\":134,\"\u00c8\":135,\"\u00c9\":136,\"\u00ca\":137,\"\u00cb\":138,\"\u00cc\":139,\"\u00cd\":140,\"\u00ce\":141,\"\u00cf\":142,\"\u00d0\":143,\"\u00d1\":144,\"\u00d2\":145,\"\u00d3\":146,\"\u00d4\":147,\"\u00d5\":148,\"\u00d6\":149,\"\u00d7\":150,\"\u00d8\":151,\"\u00d9\":152,\"\u00da\":153,\"\u00db\":154,\"\u00dc\":155,\"\u00dd\":156,\"\u00de\":157,\"\u00df\":158,\"\u00e0\":159,\"\u00e1\":160,\"\u00e2\":161,\"\u00e3\":162,\"\u00e4\":163,\"\u00e5\":164,\"\u00e6\":165,\"\u00e7\":166,\"\u00e8\":167,\"\u00e9\":168,\"\u00ea\":169,\"\u00eb\":170,\"\u00ec\":171,\"\u00ed\":172,\"\u00ee\":173,\"\u00ef\":174,\"\u00f0\":175,\"\u00f1\":176,\"\u00f2\":177,\"\u00f3\":178,\"\u00f4\":179,\"\u00f5\":180,\"\u00f6\":181,\"\u00f7\":182,\"\u00f8\":183,\"\u00f9\":184,\"\u00fa\":185,\"\u00fb\":186,\"\u00fc\":187,\"\u00fd\":188,\"\u00fe\":189,\"\u00ff\":190,\"\u0100\":191,\"\u0101\":192,\"\u0102\":193,\"\u0103\":194,\"\u0104\":195,\"\u0105\":196,\"\u0106\":197,\"\u0107\":198,\"\u0108\":199,\"\u0109\":200,\"\u010a\":201,\"\u010b\":202,\"\u010c\":203,\"\u010d\":204,\"\u010e\":205,\"\u010f\":206,\"\u0110\":207,\"\u0111\":208,\"\u0112\":209,\"\u0113\":210,\"\u0114\":211,\"\u0115\":212,\"\u0116\":213,\"\u0117\":214,\"\u0118\":215,\"\u0119\":216,\"\u011a\":217,\"\u011b\":218,\"\u011c\":219,\"\u011d\":220,\"\u011e\":221,\"\u011f\":222,\"\u0120\":223,\"\u0121\":224,\"\u0122\":225,\"\u0123\":226,\"\u0124\":227,\"\u0125\":228,\"\u0126\":229,\"\u0127\":230,\"\u0128\":231,\"\u0129\":232,\"\u012a\":233,\"\u012b\":234,\"\u012c\":235,\"\u012d\":236,\"\u012e\":237,\"\u012f\":238,\"\u0130\":239,\"\u0131\":240,\"\u0132\":241,\"\u0133\":242,\"\u0134\":243,\"\u0135\":244,\"\u0136\":245,\"\u0137\":246,\"\u0138\":247,\"\u0139\":248,\"\u013a\":249,\"\u013b\":250,\"\u013c\":251,\"\u013d\":252,\"\u013e\":253,\"\u013f\":254,\"\u0140\":255,\"\u0141\":256,\"\u0142\":257,\"\u0143\":258,\"\u0120t\":259,\"he\":260,\"\u0120a\":261,\"\u0120the\":262,\"at\":263,\"er\":264,\"it\":265,\"nd\":266,\"or\":267,\"st\":268,\"\u0120w\":269,\"al\":270,\"es\":271,\"in\":272,\"ue\":273,\"\\\":\":274,\"ea\":275,\"nt\":276,\"ou\":277,\"ri\":278,\"\u0120\\\"\":279,\"\u0120o\":280,\"\u0120p\":281,\"\u0120th\":282,\"\u0120and\":283,\"ed\":284,\"em\":285,\"ld\":286,\"ll\":287,\"lat\":288,\"ma\":289,\"nc\":290,\"ns\":291,\"ra\":292,\"se\":293,\"\u0120b\":294,\"\u0120f\":295,\"\u0120u\":296,\"\u0120it\":297,\"\u0120st\":298,\"\u0120in\":299,\"\u0120to\":300,\"\u0120ab\":301,\"\u0120wa\":302,\"\u0120wor\":303,\"\u0120thr\":304,\"\\\",\":305,\"10\":306,\"Fra\":307,\"He\":308,\"Su\":309,\"The\":310,\"Wh\":311,\"Whe\":312,\"],\":313,\"ac\":314,\"ak\":315,\"am\":316,\"ap\":317,\"and\":318,\"ast\":319,\"ant\":320,\"ch\":321,\"cou\":322,\"cap\":323,\"dg\":324,\"ee\":325,\"eo\":326,\"et\":327,\"ew\":328,\"ex\":329,\"eat\":330,\"enc\":331,\"for\":332,\"gh\":333,\"hand\":334,\"is\":335,\"ist\":336,\"jo\":337,\"ker\":338,\"ked\":339,\"ket\":340,\"le\":341,\"ms\":342,\"mor\":343,\"mma\":344,\"nu\":345,\"nin\":346,\"nam\":347,\"ov\":348,\"ple\":349,\"que\":350,\"ru\":351,\"rue\":352,\"rea\":353,\"rket\":354,\"ss\":355,\"sy\":356,\"ser\":357,\"sea\":358,\"to\":359,\"true\":360,\"ver\":361,\"val\":362,\"wn\":363,\"wer\":364,\"ze\":365,\"{\\\"\":366,\"\u0120[\":367,\"\u0120ea\":368,\"\u0120ri\":369,\"\u0120lat\":370,\"\u0120ma\":371,\"\u0120se\":372,\"\u012010\":373,\"\u0120Fra\":374,\"\u0120He\":375,\"\u0120Wh\":376,\"\u0120cap\":377,\"\u0120hand\":378,\"\u0120is\":379,\"\u0120jo\":380,\"\u0120mor\":381,\"\u0120nu\":382,\"\u0120que\":383,\"\u0120ru\":384,\"\u0120sea\":385,\"\u0120tal\":386,\"\u0120tra\":387,\"\u0120tak\":388,\"\u0120tex\":389,\"her\":390,\"\u0120ans\":391,\"\u0120ass\":392,\"ital\":393,\"ited\":394,\"item\":395,\"nder\":396,\"ores\":397,\"stem\":398,\"\u0120weat\":399,\"alse\":400,\"ntenc\":401,\"out\":402,\"ough\":403,\"ridg\":404,\"rize\":405,\"\u0120of\":406,\"\u0120on\":407,\"\u0120old\":408,\"\u0120plat\":409,\"\u0120past\":410,\"\u0120peo\":411,\"\u0120that\":412,\"llo\":413,\"nce\":414,\"\u0120bac\":415,\"\u0120bridg\":416,\"\u0120few\":417,\"\u0120false\":418,\"\u0120user\":419},\"merges\":[[\"\u0120\",\"t\"],[\"h\",\"e\"],[\"\u0120\",\"a\"],[\"\u0120t\",\"he\"],[\"a\",\"t\"],[\"e\",\"r\"],[\"i\",\"t\"],[\"n\",\"d\"],[\"o\",\"r\"],[\"s\",\"t\"],[\"\u0120\",\"w\"],[\"a\",\"l\"],[\"e\",\"s\"],[\"i\",\"n\"],[\"u\",\"e\"],[\"\\\"\",\":\"],[\"e\",\"a\"],[\"n\",\"t\"],[\"o\",\"u\"],[\"r\",\"i\"],[\"\u0120\",\"\\\"\"],[\"\u0120\",\"o\"],[\"\u0120\",\"p\"],[\"\u0120t\",\"h\"],[\"\u0120a\",\"nd\"],[\"e\",\"d\"],[\"e\",\"m\"],[\"l\",\"d\"],[\"l\",\"l\"],[\"l\",\"at\"],[\"m\",\"a\"],[\"n\",\"c\"],[\"n\",\"s\"],[\"r\",\"a\"],[\"s\",\"e\"],[\"\u0120\",\"b\"],[\"\u0120\",\"f\"],[\"\u0120\",\"u\"],[\"\u0120\",\"it\"],[\"\u0120\",\"st\"],[\"\u0120\",\"in\"],[\"\u0120t\",\"o\"],[\"\u0120a\",\"b\"],[\"\u0120w\",\"a\"],[\"\u0120w\",\"or\"],[\"\u0120th\",\"r\"],[\"\\\"\",\",\"],[\"1\",\"0\"],[\"F\",\"ra\"],[\"H\",\"e\"],[\"S\",\"u\"],[\"T\",\"he\"],[\"W\",\"h\"],[\"W\",\"he\"],[\"]\",\",\"],[\"a\",\"c\"],[\"a\",\"k\"],[\"a\",\"m\"],[\"a\",\"p\"],[\"a\",\"nd\"],[\"a\",\"st\"],[\"a\",\"nt\"],[\"c\",\"h\"],[\"c\",\"ou\"],[\"c\",\"ap\"],[\"d\",\"g\"],[\"e\",\"e\"],[\"e\",\"o\"],[\"e\",\"t\"],[\"e\",\"w\"],[\"e\",\"x\"],[\"e\",\"at\"],[\"e\",\"nc\"],[\"f\",\"or\"],[\"g\",\"h\"],[\"h\",\"and\"],[\"i\",\"s\"],[\"i\",\"st\"],[\"j\",\"o\"],[\"k\",\"er\"],[\"k\",\"ed\"],[\"k\",\"et\"],[\"l\",\"e\"],[\"m\",\"s\"],[\"m\",\"or\"],[\"m\",\"ma\"],[\"n\",\"u\"],[\"n\",\"in\"],[\"n\",\"am\"],[\"o\",\"v\"],[\"p\",\"le\"],[\"q\",\"ue\"],[\"r\",\"u\"],[\"r\",\"ue\"],[\"r\",\"ea\"],[\"r\",\"ket\"],[\"s\",\"s\"],[\"s\",\"y\"],[\"s\",\"er\"],[\"s\",\"ea\"],[\"t\",\"o\"],[\"t\",\"rue\"],[\"v\",\"er\"],[\"v\",\"al\"],[\"w\",\"n\"],[\"w\",\"er\"],[\"z\",\"e\"],[\"{\",\"\\\"\"],[\"\u0120\",\"[\"],[\"\u0120\",\"ea\"],[\"\u0120\",\"ri\"],[\"\u0120\",\"lat\"],[\"\u0120\",\"ma\"],[\"\u0120\",\"se\"],[\"\u0120\",\"10\"],[\"\u0120\",\"Fra\"],[\"\u0120\",\"He\"],[\"\u0120\",\"Wh\"],[\"\u0120\",\"cap\"],[\"\u0120\",\"hand\"],[\"\u0120\",\"is\"],[\"\u0120\",\"jo\"],[\"\u0120\",\"mor\"],[\"\u0120\",\"nu\"],[\"\u0120\",\"que\"],[\"\u0120\",\"ru\"],[\"\u0120\",\"sea\"],[\"\u0120t\",\"al\"],[\"\u0120t\",\"ra\"],[\"\u0120t\",\"ak\"],[\"\u0120t\",\"ex\"],[\"he\",\"r\"],[\"\u0120a\",\"ns\"],[\"\u0120a\",\"ss\"],[\"it\",\"al\"],[\"it\",\"ed\"],[\"it\",\"em\"],[\"nd\",\"er\"],[\"or\",\"es\"],[\"st\",\"em\"],[\"\u0120w\",\"eat\"],[\"al\",\"se\"],[\"nt\",\"enc\"],[\"ou\",\"t\"],[\"ou\",\"gh\"],[\"ri\",\"dg\"],[\"ri\",\"ze\"],[\"\u0120o\",\"f\"],[\"\u0120o\",\"n\"],[\"\u0120o\",\"ld\"],[\"\u0120p\",\"lat\"],[\"\u0120p\",\"ast\"],[\"\u0120p\",\"eo\"],[\"\u0120th\",\"at\"],[\"ll\",\"o\"],[\"nc\",\"e\"],[\"\u0120b\",\"ac\"],[\"\u0120b\",\"ridg\"],[\"\u0120f\",\"ew\"],[\"\u0120f\",\"alse\"],[\"\u0120u\",\"ser\"]]}}", "chat_template": "{% for message in messages %}{{ ''<|im_start|>'' + message[''role''] + ''\n'' + message[''content''] + ''<|im_end|>\n'' }}{% endfor %}{% if add_generation_prompt %}{{ ''<|im_start|>assistant\n'' }}{% endif %}", "special_tokens": {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}, "parameters": 500736, "engine": "builtin", "unsupported": [], "context_is_assumed": false}', 1798516100.425783);
INSERT INTO public.outputs VALUES ('job_0663bda916085658b4196b10260c', 0, '\x007b22746f6b656e5f696473223a5b3237352c3337362c3431332c3135382c38392c31315d2c2274657874223a2265612057686c6c6fefbfbd7729222c226c6f6770726f6273223a5b7b22746f6b656e223a226561222c226c6f6770726f62223a2d302e3635323932393432353233393536332c226279746573223a5b3130312c39375d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226561222c226c6f6770726f62223a2d302e3635323932393432353233393536332c226279746573223a5b3130312c39375d7d5d7d2c7b22746f6b656e223a22205768222c226c6f6770726f62223a2d312e383638393834313033323032383139382c226279746573223a5b33322c38372c3130345d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22205768222c226c6f6770726f62223a2d312e383638393834313033323032383139382c226279746573223a5b33322c38372c3130345d7d5d7d2c7b22746f6b656e223a226c6c6f222c226c6f6770726f62223a2d332e353631343036363132333936323430322c226279746573223a5b3130382c3130382c3131315d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226572222c226c6f6770726f62223a2d322e33373035363832373534353136362c226279746573223a5b3130312c3131345d7d5d7d2c7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d332e3335363833303335383530353234392c226279746573223a5b3232335d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d322e323330333133303632363637383436372c226279746573223a5b3139375d7d5d7d2c7b22746f6b656e223a2277222c226c6f6770726f62223a2d342e373332383537323237333235343339352c226279746573223a5b3131395d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d312e393035333633373938313431343739352c226279746573223a5b3139375d7d5d7d2c7b22746f6b656e223a2229222c226c6f6770726f62223a2d332e343934303230323233363137353533372c226279746573223a5b34315d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a2254222c226c6f6770726f62223a2d322e3435313834333530303133373332392c226279746573223a5b38345d7d5d7d5d7d');
INSERT INTO public.outputs VALUES ('job_0663bda917b0811ddf3c85f9d52d', 0, '\x007b22746f6b656e5f696473223a5b3336362c37372c3237342c3237392c36372c342c39352c325d2c2274657874223a227b5c226b5c223a205c22615c227d227d');
INSERT INTO public.outputs VALUES ('job_0663bda91991327d53b341f35db1', 0, '\x007b22746f6b656e5f696473223a5b3135382c3130352c39382c312c39382c33342c32312c3135392c3139372c3134332c33382c3233392c3230382c3431312c34382c39315d2c2274657874223a22dfa9efbfbdefbfbd4033efbfbd5c7530303036efbfbd44efbfbd5c75303031312070656f4e79227d');
INSERT INTO public.outputs VALUES ('job_0663bda91a6d470f152f097391cc', 0, '\x007b22746f6b656e5f696473223a5b3133342c3337332c3135362c38305d2c2274657874223a22efbfbd203130efbfbd6e227d');
INSERT INTO public.outputs VALUES ('job_0663bda91c32a4e7bc1a760d7081', 0, '\x007b22746f6b656e5f696473223a5b33342c3431382c312c3131362c3233302c3137312c3339322c3239382c3332372c3337302c312c3239382c3332372c3139372c3137312c3339325d2c2274657874223a22402066616c7365efbfbdefbfbdefbfbd206173732073746574206c617420737465745c7530303036efbfbd20617373227d');
INSERT INTO public.outputs VALUES ('job_0663bda94b40f4b6d22cb2f1acf6', 0, '\x0167414141414142724d793245736472506137735442384556494271714d49344d6250335a6345705242593767683247506b4b797a63445f383436767a7131676e48746f32756177317a5f6b644938434d6f4433595752572d5866776d6a755453533833756c73694c5034514a317330376e51316431624f3947763049774b3555376d38756b65416a5a4942724e5353444858574268566d6b3376334d4e6b394631536a335a75676230463134486a6254346e53594d3372756e53624d504365623030356249596735687a4a36334d6b746b557574544e646c3967756348703463554a3734784e39767658637441796d6650576548576d61442d546e55417a5574574d774d533074316b74654871426a424f704c6f46317661685848584c3833564a4d66485a4e68482d623658674c6b4b5f3838464c6774466a4b647a2d7a49316a72654b394268565a45726d');
INSERT INTO public.outputs VALUES ('job_0663bda94b40f4b6d22cb2f1acf6', 1, '\x0167414141414142724d7932454e4a4959696b756f53624b447565635a74375442686755785065666e564b596d66715545674d2d3078304b59774359456676746b4c595a38534c644c73556f4c634d71647851593066795f323647596e4c7839433279324e52704d75597132765337704f4a4c6371373335652d4e394939625461626e4a465075616d4d33472d333242504738355f3575386c614c5f35617758705a694e74786c4f6d4c307862756a574a41786551542d6744694a355f70466c494f4f6b74615a58664454545148497575594e33787a39376b59506b6739747637773749534e6a6d6a69356b75686c5f5969746d5a587a5f61796f4e4d346738745453475064487a377830696e6b7a70514c6a61544a636e53597554476358685745584c777a6943344773537159734b50324a6a684b6763684c507a34437261486831666d70554538306f586936335377386f6a7454623134324f3753705754674363776a4c42625f446a4348632d4c4b7373586b5733596f41354d6e5178344f4931743447764e71687a4e615f425555362d726f72685a6d7548647941367a4455624758434b514c615f4d493434715770746a516f5a475537496352495651525f4650506a31754e6472724372427865343945777272786e313163346f6f6469326f43576468395a6f53536a6d7433425f4a56765a2d335a5a6c422d796b474d6b663678656c33502d4b302d4a34567843485355766a3832336976344b565975796664576959577975542d4e35665952466a753166345f6951793768434b5546625448334a71594a382d6c42624b4464347836695945303556706b71306b636c664f376671625470676f2d4e43676732465257586d683969312d6633584661445f7230736f6147794a4a5758582d74383743787a4e4e4535343852304a4574423677497474686e52635a4a672d64716c5a456f696b5a6c6b68476e5530494c6e79506c554b486d5f54533677326775504e365a4f35524241716a6251305f5a334b45523661434157323645546b464a4937347332544c483048505f565243554a6a6e66585133376c36696e41394d2d7a627a434755365a36625f454146372d523631577361757a7a554d716f466e5530494e644f586d4c4f366b397a5431413139397138334842644f464e434d4c4a396b4837597637576f4d72306a5f5673355070427348695a4264625a52503872784c746271596134454d5672545759343053414d30745744665330484658565177416555727166347147336b585a6742764c704c2d334338704864796964684e716b7a65344256555166514b714d484c56693370734f484144544e35426779763665377167734b56676267756e58433946527668666b574f6a56683256654e5f745252693677676a44695a5856346a54615a504b4f6b68504c654b3641303343434b745f6e59664874656135466d515251793572705955562d4e6f477a634b6e64374f59506b4167686943514f4f4d573148305036594c323741552d4b664766624433713553445059666a7236336b67356a377655354b564d6d486d42566b52713470494f3555635f516f465a79423069776b7678787a4255326b4939');
INSERT INTO public.outputs VALUES ('job_0663bda94cc1283e7a02485fa36e', 0, '\x0167414141414142724d793245466361794c4d537374532d6d43533256465a376a3856776e696e4c584d664e5844484162776b5a6e366e5078696c70496f7763417344456f596a77745475797172687437497a33666c366b7a5a63394c31524c5449466e474f51515767656253723262784a614e69464c396e6d5f5831566365364e7630612d566976337774684d6a726872615033317546527435776658743631536430647470414955454249744f483446656d744d47303d');
INSERT INTO public.outputs VALUES ('job_0663bda94e596dccaf94793b9153', 0, '\x0167414141414142724d7932454234415a325f634559426d703351325665745a3439726d596736776632757a4b304a3545366c4e56464454743841546e4f7468526c587a456c495243533933333635774a4b6161423762472d5a7434333950624f485a796261634f4739765a63383065786b78346341733659775931494e354d6c4274587671484a64422d68775a6a5335434f55784d2d78724b476273325354726462527a6871382d666d5769556274495f505950326d687959642d4e72716830794559625a77323830444b73626d3377764b3871644e4c3632646165526b6e5635684b676d4b4b547262596a546d3169784c537163465779326a33656b31513342545675476b746c746e316c');
INSERT INTO public.outputs VALUES ('job_0663bda94f6e689e393a29c9bbc6', 0, '\x0167414141414142724d7932453862704b37334357384d78646166517a5944526a346d6432547778524b37574f67616962354b43562d79464f57737345717a6d673675315f6b433142554e427654447a307672695a7161445f5136424f513241506c3033477578333756727a796b572d2d464a7452647a494a7632564f716661453033434470336b6766584d476e637843473372386d47706d4250676e4a4b304c57773d3d');
INSERT INTO public.outputs VALUES ('job_0663bda9510fd2060ffac6d67f84', 0, '\x0167414141414142724d7932455631455f35507a7462725761782d6f304f443764707053704a704e55533457314276464a505f5f4b455f5a64476747347339726478635f7a635154416b5178736645534f52624b6a704b34643157616431636e4f4f4b554637707a3752304f4f4a766a31744b334e6d70504c695f3158564f45476748575f545a3243493761747a325056384e4a34726b4865696c414e58465a474a474d5f666a72416759556c6c335764304d78434337504a78354b7057397875465237424632695f5f676d4e685134357454514c6f4c357448356677516a414d4a4f45485275666a514e414e6b5f4a704f4659657367316170366b446c516d5739304372534f434f716b6b53');
INSERT INTO public.results VALUES ('batch_0663bda91783acb302e21c910084', 1, 'item_0663bda918f8e1857d0a827dc774', 'item_0663bda917b44fec456337d0e77f', true, false, 225, '\x007b226964223a226974656d5f30363633626461393138663865313835376430613832376463373734222c22696e646578223a302c22737461747573223a22737563636565646564222c226f7574707574223a7b226b223a2261227d2c226572726f72223a6e756c6c2c22666c616773223a5b5d2c227573616765223a7b2270726f6d70745f746f6b656e73223a36362c22636f6d706c6574696f6e5f746f6b656e73223a382c22746f74616c5f746f6b656e73223a37342c226361636865645f746f6b656e73223a307d7d');
INSERT INTO public.results VALUES ('batch_0663bda919f7158654d4b91a6b15', 1, 'batch_req_0663bda91b4c349ad728cfc22308', 'item_0663bda91a73f2f442aed863b605', true, false, 575, '\x007b226964223a2262617463685f7265715f30363633626461393162346333343961643732386366633232333038222c22696e646578223a302c22637573746f6d5f6964223a2261222c22726573706f6e7365223a7b227374617475735f636f6465223a3230302c22726571756573745f6964223a226a6f625f30363633626461393161366434373066313532663039373339316363222c22626f6479223a7b226964223a22636d706c2d30363633626461393161366434373066313532663039373339316363222c226f626a656374223a22746578745f636f6d706c6574696f6e222c2263726561746564223a313739383531363039372c226d6f64656c223a2274696e79222c227573616765223a7b2270726f6d70745f746f6b656e73223a322c22636f6d706c6574696f6e5f746f6b656e73223a342c22746f74616c5f746f6b656e73223a362c2270726f6d70745f746f6b656e735f64657461696c73223a7b226361636865645f746f6b656e73223a307d2c22636f6d706c6574696f6e5f746f6b656e735f64657461696c73223a7b22726561736f6e696e675f746f6b656e73223a307d7d2c2263686f69636573223a5b7b22696e646578223a302c226c6f6770726f6273223a6e756c6c2c2266696e6973685f726561736f6e223a226c656e677468222c2274657874223a22efbfbd203130efbfbd6e227d5d7d7d2c226572726f72223a6e756c6c7d');
INSERT INTO public.results VALUES ('batch_0663bda91bddb922f0183be762ea', 1, 'item_0663bda91d162224e5f258ed9f42', 'item_0663bda91bf364bd1ba5b481f64d', true, false, 512, '\x007b226964223a226974656d5f30363633626461393164313632323234653566323538656439663432222c22696e646578223a302c226d6f64656c223a2274696e79222c227374796c65223a2271756f746564222c22646f63756d656e745f6964223a2261222c22737461747573223a22737563636565646564222c2273756d6d617279223a22412072697665722072756e732e222c226572726f72223a6e756c6c2c2263686172616374657273223a31332c2273656374696f6e73223a5b7b227374617274223a302c22656e64223a31332c2273756d6d617279223a22412072697665722072756e732e227d5d2c22666c616773223a5b5d2c22636163686564223a66616c73652c227573616765223a7b2270726f6d70745f746f6b656e73223a33362c22636f6d706c6574696f6e5f746f6b656e73223a31362c22746f74616c5f746f6b656e73223a35322c226361636865645f746f6b656e73223a307d2c2273656e74656e636573223a5b7b2274657874223a22412072697665722072756e732e222c22737570706f7274223a312e302c2265766964656e6365223a5b7b227374617274223a302c22656e64223a31332c2274657874223a22412072697665722072756e732e227d5d7d5d7d');
INSERT INTO public.results VALUES ('batch_0663bda94c8985637be77b7e8ac2', 1, 'item_0663bda94e07e8d1f79cc90626dd', 'item_0663bda94cc6c264d4fc95a81c1c', true, false, 225, '\x0167414141414142724d7932454153313936394c513947793979344535364b2d6e356956437a4e49535f6f4c634f4b6641326b744c39594d7746416a475f34627648555a56716c5a4f5f6d34524452647a305454537835647a5277526d585454667842314a535a53423764535573766c6b555a4d794c4234623367516c4979336842383666497852394541465a4c6334587049366a4e4b683443767361686978777373314f384c395f4a68317332306370564570687666644b4b75596a41424546475a6541686e4e55684d34766c3839506c594c4d755544456148626173314f3076417356505545344a4b52456c3553794b464c775433436f6d2d373437536b64747a6e4967556146725339424650684b4677654a636a7063546b50537336305434326c51676e304c35523278723744477757454847565f34517848594831507646504149763852644e534472304658716c6c6354427344497147796c59315f726b673d3d');
INSERT INTO public.results VALUES ('batch_0663bda94edc04261b9e3577cfec', 1, 'batch_req_0663bda95022f7596f0791136a2a', 'item_0663bda94f78f8e38c8a25eed086', true, false, 571, '\x0167414141414142724d79324565425752547048466b6a6d7a6e347873732d453041374d736d683236596a55486a6a674364762d4f707047697054434569396c30725772494d58464f457a43766a4f4c795364726e464467546b6c384c4d423143696f72445939534865505a2d4930686378336b5f7474423053336b5457734d56377842576b49384b3146396d7079557855756e62677970524f4d306e534d64346d794a69495151506d7962547947664366725844737a496f75563050386b6c2d7869344d524c435531556f526d4752535f4b557554477269547953315a78485535555f6e42356232355a775839715a45707655534964394d66585255715941373036784e6a364c6f33436745437a46626b705458444a2d4c5f464b624e5a703336626f6f6d52374f545a4f796431434e75705a34786a574f545a375550634d786b31314d6d75426e79455f596234427a637a307078673465515a4450744c354a625a63614d786d324175306641714141367467653461766833585a525a704a35356679676677425a55454e672d4a7a54634649435437706d526d517a7339366a78584d364f45797130595232775472684b4272656f36744f34757167743849336435733176355a355264576675774275786730333554616974617664636c6d6463454c526b49345666696e714e3447564468392d3142744e707a49324e5a34434f69346a42684677454a6c6c505071377a65374850793068754951613267585076415152734139507a484f756445444f7a77576a6374524955647442686a5f5f36446b65567236337339662d6866724f585732754173666e427859554f6a534d474c64333877756966682d334a30796d716e76776c4f4967784266763733484758326c634750355f786c48517a42492d6f494a644530395063544d6a445f7932336e437a5577324e45525f31654b3762375468574f464c457a5855527055332d6e3374696f495471644676646536704c63644e4a437865333246777631576b423849384158376f413271374370323633666f673146416c445737764b344d69576b74356850554345456d4944');
INSERT INTO public.results VALUES ('batch_0663bda950b90cc0eff28fbeba45', 1, 'item_0663bda951b8c8b235ce5710bda9', 'item_0663bda950de8d4d3031b82fc976', true, false, 512, '\x0167414141414142724d7932455a47527267487061326255507932786e477957622d744377636c50554f4f63536f564f506a6a4c6735656b6f76307457575f6a646e4a6642684a697037503371335243464676455371584269312d734f56444f307a7375616a72366f436b706d6a4c42764f7977625365576b553775676451586d4b766e716c56357a4c5335347a7348796267684a6f484c6f6a444f6f4d6a79644f4e573571616b69554735416b6b597a6833637a5036494d356c59654d7a4d774f347a42516c52517a41796d4a42725441305f5251336e4272317571685a43593152724e5a68416e356e4c6b62414a394e356d5267775578556652364f78387232386c6f6d6533485a63534a435635694c6f557258424b6a6672714b625f47492d7a4e69526a6f532d59493333375459426d75494f4959687576546d486c354e6842694d416f436f7437544f55386961635f38753947337a627765313532534c6667476a366d4d46715f5f506b617839745a317242797552636749684c6d636f3156596543514a56554632485846306b445a524f6255783968684266514f336f42707a523574694f457066424c4f436c4c6d484675377368475150317337416358454a4c79526752636e367a2d69686970753978586357596c5978577846435f43434e6d4876366f4e6c396d37566b6269366f7330463169306250335735625a382d76544231364b4d3869526863302d642d4c6b476b6d6936476c366b486b6f54416775584647455865704876786e4e73356b7654627a4233587a4b6530487969435171476b6c5376475f324a41374c34513278314e7236703873374a3862635457314b34346d6e3531746c753347705165315762687349715830324b4d6e313756336c5f5273546d616143346269317077434c48652d505f66465a72524b46414776734436425249752d59363639434330324f3547553d');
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
ALTER TABLE ONLY public.retries
    ADD CONSTRAINT retries_pkey PRIMARY KEY (batch_id);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX api_keys_active ON public.api_keys USING btree (name) WHERE (revoked_at IS NULL);
CREATE INDEX batches_by_end ON public.batches USING btree (finished_at, created_at);
CREATE INDEX batches_by_owner ON public.batches USING btree (owner, id);
CREATE UNIQUE INDEX batches_idempotent ON public.batches USING btree (owner, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX chores_by_lane ON public.chores USING btree (kind, lane, due_at) WHERE ((worker_id IS NULL) AND (lane IS NOT NULL));
CREATE INDEX chores_due ON public.chores USING btree (kind, due_at) WHERE (worker_id IS NULL);
CREATE INDEX chores_leased ON public.chores USING btree (worker_id) WHERE (worker_id IS NOT NULL);
CREATE INDEX chores_timed ON public.chores USING btree (timed_at) WHERE (timed_at IS NOT NULL);
CREATE INDEX files_by_age ON public.files USING btree (created_at);
CREATE INDEX files_by_batch ON public.files USING btree (batch_id) WHERE (batch_id IS NOT NULL);
CREATE INDEX files_by_owner ON public.files USING btree (owner, id);
CREATE INDEX flows_by_batch ON public.flows USING btree (batch_id) WHERE (batch_id IS NOT NULL);
CREATE INDEX flows_in_turn ON public.flows USING btree (model, paused, priority, owner, last_turn);
CREATE INDEX items_by_batch ON public.items USING btree (batch_id, state, "position");
CREATE INDEX items_by_name ON public.items USING btree (name_hash, batch_id) WHERE (name_hash IS NOT NULL);
CREATE INDEX jobs_by_batch ON public.jobs USING btree (batch_id, id) WHERE (batch_id IS NOT NULL);
CREATE INDEX jobs_by_deadline ON public.jobs USING btree (deadline) WHERE (deadline IS NOT NULL);
CREATE INDEX jobs_by_end ON public.jobs USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX jobs_by_item ON public.jobs USING btree (item_id) WHERE (item_id IS NOT NULL);
CREATE INDEX jobs_by_owner ON public.jobs USING btree (owner, id);
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, id);
CREATE UNIQUE INDEX jobs_idempotent ON public.jobs USING btree (owner, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX jobs_queued ON public.jobs USING btree (flow_id, rank) WHERE ((state)::text = 'queued'::text);
CREATE INDEX jobs_rescued ON public.jobs USING btree (model) WHERE (rescued_at IS NOT NULL);
CREATE INDEX jobs_reusable ON public.jobs USING btree (request_hash) WHERE ((state)::text = 'succeeded'::text);
CREATE INDEX jobs_running ON public.jobs USING btree (worker_id) WHERE ((state)::text = 'running'::text);
CREATE INDEX jobs_with_fallback ON public.jobs USING btree (model, fallback_model) WHERE (fallback_model IS NOT NULL);
CREATE UNIQUE INDEX results_by_id ON public.results USING btree (id);
CREATE INDEX results_by_item ON public.results USING btree (item_id);
CREATE INDEX webhooks_by_end ON public.webhooks USING btree (finished_at);
CREATE INDEX webhooks_by_owner ON public.webhooks USING btree (owner, id);
