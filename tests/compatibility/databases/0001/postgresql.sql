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
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.api_keys VALUES ('46e8b6d192fb9a302239ffccc3bf29c1c3a12df39f749608f4b75b4d9a25950e', 'team', 'solq_NofI', false, NULL, NULL, 1798190975.552875, NULL);
INSERT INTO public.batches VALUES ('batch_066371f6c844b0d45a0d39d70fc1', 'team', '/v1/completions', 'tiny', '\x0167414141414142724c6a6548476b6e64335474776e3148617045675868365269597a6f5a6c5941587a335a6851673174464c4963306c3032754c696a3364364236553047325f3751356654395f316c5f4964544f6f7a434e523167367557594d4852755a75724a6e7743364a522d596b5f30424f316e7472583372307a6e437a55446c66774f784f43426e4f68313950733965686b514878694c456931326877706476776843497265384f34622d6442377357706c6b554b697733596972584375676773577a6b3341394c716b5f422d51425a31737763756269775a33524e7634444a75734b30583635395a66386b33443356366a734976707158313532562d452d6c735562784d326d744f345773464b66463649775149616c4f314748362d454b34685258456e726c6d73367475667244423371325863597271663676684e6557696e396b56715a726431434c5852344a63707a436a5642756f426777354633413d3d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 2, 4, 0, 0, 0, 1, 2, 4, 0.015108823776245117, 1798190983.126304, 1798190983.04363, 1798190983.105454, NULL, 1798277383.04363, NULL, 1798190983.162387);
INSERT INTO public.batches VALUES ('batch_066371f688b0a398915691573451', 'team', '/v1/completions', 'tiny', '\x007b22696e7075745f66696c655f6964223a2266696c655f30363633373166363838313461636439663234313864313032353236222c22656e64706f696e74223a222f76312f636f6d706c6574696f6e73222c22636f6d706c6574696f6e5f77696e646f77223a22323468222c226d65746164617461223a6e756c6c2c226d6f64656c223a6e756c6c2c22776562686f6f6b5f75726c223a6e756c6c2c226d6f64656c73223a5b2274696e79225d2c2262756c6b5f6f6e6c79223a66616c73657d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 2, 4, 0, 0, 0, 1, 2, 4, 0.010947942733764648, 1798190978.950692, 1798190978.874735, 1798190978.926589, NULL, 1798277378.874735, NULL, 1798190978.986288);
INSERT INTO public.batches VALUES ('batch_066371f6cabc5aef9b4b6464ec93', 'team', '/v1/summaries', 'tiny', '\x0167414141414142724c6a6548545150432d6d59594e695161484878525262766c4a6a47326e615854757171346e44737a437767514a577a3779796c6a33637866724f6274303644557161413238444a475f504973456878593653445863507561756e635954736a49693677677555476a594b584c5965314f6f73345130396e694f4536524132587934356e32616c414f566b49637a7742796f42346f5956716136516565763173376a47436f4b4d6f77584a6f784d4657647a71343877425a415034644b6b4e707931454174', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 36, 16, 0, 0, 0, 1, 37, 16, 0.013695001602172852, 1798190983.249724, 1798190983.202912, 1798190983.208867, NULL, NULL, NULL, 1798190983.272802);
INSERT INTO public.batches VALUES ('batch_066371f68ab476fcfadd9b54a4f2', 'team', '/v1/summaries', 'tiny', '\x007b226f7074696f6e73223a7b226d61785f746f6b656e73223a31362c22626172655f726f775f696473223a747275657d2c226d65746164617461223a6e756c6c2c2262756c6b5f6f6e6c79223a66616c73657d', NULL, NULL, 'completed', false, NULL, 1, 1, 0, 0, 0, 1, 36, 16, 0, 0, 0, 1, 37, 16, 0.01442098617553711, 1798190979.055811, 1798190979.006272, 1798190979.012617, NULL, NULL, NULL, 1798190979.075619);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/0.1', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/0.05', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/1/sum', 0.1350700855255127);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/0.05', 2);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/1/sum', 0.15920519828796387);
INSERT INTO public.counters VALUES ('team', 'tiny', 'completion_tokens', 84);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/0.05', 4);
INSERT INTO public.counters VALUES ('team', 'tiny', 'first_token/2/sum', 0.1130366325378418);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/0.05', 4);
INSERT INTO public.counters VALUES ('team', 'tiny', 'latency/2/sum', 0.1130366325378418);
INSERT INTO public.counters VALUES ('team', 'tiny', 'prompt_tokens', 142);
INSERT INTO public.counters VALUES ('team', 'tiny', 'succeeded', 8);
INSERT INTO public.counters VALUES ('', 'tiny', 'computed_tokens', 218);
INSERT INTO public.counters VALUES ('', 'tiny', 'drafted_tokens', 46);
INSERT INTO public.counters VALUES ('', 'tiny', 'generated_tokens', 84);
INSERT INTO public.counters VALUES ('', 'tiny', 'step_microseconds', 19241);
INSERT INTO public.counters VALUES ('', 'tiny', 'steps', 84);
INSERT INTO public.file_parts VALUES ('file_066371f68814acd9f2418d102526', 0, '\x007b22637573746f6d5f6964223a202261222c20226d6574686f64223a2022504f5354222c202275726c223a20222f76312f636f6d706c6574696f6e73222c2022626f6479223a207b226d6f64656c223a202274696e79222c202270726f6d7074223a202248656c6c6f222c20226d61785f746f6b656e73223a20347d7d');
INSERT INTO public.file_parts VALUES ('file_066371f6c78a90ec52f75248add0', 0, '\x0167414141414142724c6a6547467951684f4d584358616e6a3652716667494b6275394c76684f79654f535a726a67705430496c56706550464a51645a4e577257794f4c4465466f6b4a746a72345458615a4273397155445f714d61726f4e37366d66336738524b4d55693333565a44674d75576c53424a654f2d4a7849435f6f3755372d76344d79653636467a44596c5267786f5568336757745931686d344d57334c55736e7a6641676f6148784b61716c4b645a62645f56414a37414f2d457a3538563377633736744746716c384e67696d574455533755576f5069353946384f31756430644b353142746e64556251566a304b726b3d');
INSERT INTO public.files VALUES ('file_066371f68814acd9f2418d102526', 'team', '\x0022e8afb7e6b1822e6a736f6e6c22', 'batch', 125, true, NULL, 1798190978.832606);
INSERT INTO public.files VALUES ('file_066371f688b0a398915691573451_output', 'team', '\x002262617463685f303636333731663638386230613339383931353639313537333435315f6f75747075742e6a736f6e6c22', 'batch_output', 506, true, 'batch_066371f688b0a398915691573451', 1798190978.986288);
INSERT INTO public.files VALUES ('file_066371f6c78a90ec52f75248add0', 'team', '\x0167414141414142724c6a6547766d4c6f776d6c6e335a675744557a36655174686d6f3133573958706c504677325951774a472d6d5f696f48777161556861667868525f385177756566597a74696664554179686f4f35664e4532655378716b4633413d3d', 'batch', 125, true, NULL, 1798190982.991792);
INSERT INTO public.files VALUES ('file_066371f6c844b0d45a0d39d70fc1_output', 'team', '\x0167414141414142724c6a65483769784a3630596a39364b683064306d653478554743674733342d3942466a575164667354566a33437769537842646f6a46333870687070374a58506d4f65646b51525759614734534b41356a5f4b68647850307753535630697272424a72556a4a47456359766955305f7363307a67566249615857655163697a51595967527132724c4779414f7932696579726a6b434530336b773d3d', 'batch_output', 502, true, 'batch_066371f6c844b0d45a0d39d70fc1', 1798190983.162387);
INSERT INTO public.flows VALUES ('02cbccd407db1781a575c56f', 'tiny', 1, 'team', NULL, false, 1798190983.446249);
INSERT INTO public.items VALUES ('item_066371f6895eee8edea84b417690', 'batch_066371f688b0a398915691573451', 1, 'succeeded', '\x007b22637573746f6d5f6964223a2261222c22626f6479223a7b226d6f64656c223a2274696e79222c2270726f6d7074223a2248656c6c6f222c226d61785f746f6b656e73223a347d7d', NULL, NULL, '["job_066371f6895911fb143dcd3ec2d4"]', 0, 0, 0);
INSERT INTO public.items VALUES ('item_066371f68ad1ef49fb32d71e4686', 'batch_066371f68ab476fcfadd9b54a4f2', 0, 'succeeded', '\x007b226964223a2261222c2274657874223a22412072697665722072756e732e227d', NULL, NULL, '["job_066371f68b206c472f9319e4dc8d"]', 0, 0, 0);
INSERT INTO public.items VALUES ('item_066371f6c9096802fa7dc586fbfb', 'batch_066371f6c844b0d45a0d39d70fc1', 1, 'succeeded', '\x0167414141414142724c6a654844744f45384c55492d70706b544d4e4e45396f5971555f41363550733072394c62703530764a656136474f337a49534a72517344394379734a4e5047703170326b574d6252357a4861456d6f587746733247726f536a7475504e2d65444a617033705634585f6f4a494c48597730732d724b42494d72366d6234654577423251367531346b36797a38614a616f7378584f693548676d496c5f4e326a2d4c465339455a36306f35487669493d', NULL, NULL, '["job_066371f6c900b4df591fdb0c584d"]', 0, 0, 0);
INSERT INTO public.items VALUES ('item_066371f6cad8e9ce67c43e81582f', 'batch_066371f6cabc5aef9b4b6464ec93', 0, 'succeeded', '\x0167414141414142724c6a65486a54674b2d6c79326c33524474647756394e53326f4d4c425f754f674f506748594e39755f597836346a615750366e4148746d7356554f355263644f6a3072555764364f592d506151316a56622d4a6f73544a5274744f50346c54713849575944587a3733797546454b526273487966546674776d4a3439347334674c4a556a', NULL, NULL, '["job_066371f6cb236c3311c6963ed3dc"]', 0, 0, 0);
INSERT INTO public.jobs VALUES ('job_066371f68b206c472f9319e4dc8d', 'team', 'tiny', 2, '1c054ba965c155e8b4a6dce0', '000000000job_066371f68b206c472f9319e4dc8d', 'succeeded', '\x007b2274657874223a22412072697665722072756e732e5c6e5c6e53756d6d6172697a652074686520746578742061626f766520696e206f6e652073656e74656e63652e222c226d61785f746f6b656e73223a31362c2274656d7065726174757265223a302e302c2273656564223a6e756c6c2c22726573706f6e73655f666f726d6174223a6e756c6c2c227072696f72697479223a226c6f77222c226361636865223a747275657d', NULL, 6987138153608044685, 37, '66968909eb3c4db70d423fd10f5a3698f7eb0290970f1ff499086ec2631d2ae3', NULL, NULL, NULL, 'batch_066371f68ab476fcfadd9b54a4f2', 'item_066371f68ad1ef49fb32d71e4686', 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', NULL, 36, 16, 0, false, 'length', NULL, 1798190979.034683, 0, NULL, 1798190979.04139, 1798190979.04139, 1798190979.055811, 1798190979.055811);
INSERT INTO public.jobs VALUES ('job_066371f686f642e089a445b61491', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_066371f686f642e089a445b61491', 'succeeded', '\x007b2274657874223a22e4b896e7958c5c7530303030222c226d61785f746f6b656e73223a362c226c6f6770726f6273223a312c2272657475726e5f746f6b656e5f696473223a747275652c226d65746164617461223a7b22726f77223a317d7d', NULL, 1519572790038321000, 19, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', '\x005b312c38372c3335372c3230312c3136332c3131392c3234372c3136362c3234362c3233372c3139312c322c3230312c312c36372c3335352c3333362c3332302c3230315d', 19, 6, 0, false, 'length', NULL, 1798190978.761199, 0, NULL, 1798190978.782418, 1798190978.782418, 1798190978.812665, 1798190978.819529);
INSERT INTO public.jobs VALUES ('job_066371f6884608b89fab9c611a0d', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_066371f6884608b89fab9c611a0d', 'succeeded', '\x007b226d65737361676573223a5b7b22726f6c65223a2275736572222c22636f6e74656e74223a2248656c6c6f227d5d2c226d6f64656c223a2274696e79222c226d61785f746f6b656e73223a31362c22726573706f6e73655f666f726d6174223a6e756c6c2c226c6f6770726f6273223a6e756c6c2c227472756e63617465223a226572726f72227d', '\x007b22696e737472756374696f6e73223a6e756c6c2c2270726576696f75735f726573706f6e73655f6964223a6e756c6c2c226261636b67726f756e64223a66616c73652c2273746f7265223a747275657d', 2470646200738306635, 14, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', NULL, 14, 16, 0, false, 'length', NULL, 1798190978.845113, 0, NULL, 1798190978.850185, 1798190978.850185, 1798190978.858631, 1798190978.862806);
INSERT INTO public.jobs VALUES ('job_066371f6cb236c3311c6963ed3dc', 'team', 'tiny', 2, 'a16917b1d324c358c3297b8a', '000000000job_066371f6cb236c3311c6963ed3dc', 'succeeded', '\x0167414141414142724c6a654830387a5366633461546c4a535939585163312d50346d4b4f7045325875645a72735639323350485931654154644d4b6855536c3046626b676d774a565474716c486137687342662d3572486a4c517a68496a7235365a4a534a4f6876443874534e563632343956356b615152675f4e6a426233535f504a376967786a4a4c35584156436c576c324c4269787378345f385f6b6d65395f42326b5059386e414d516b757a5750514679524767654b61796a577a6f3570626b4a364a6569427936374757767473454b3931706659595f3454476b7248497638597a3457494d6350504b3877793637396536784d4548503978504e7a7a7a5f476b42786f50684e6b674e4277612d367537762d736146726c6949494d783958465a726c4b414d444552693864635a783562752d413d', NULL, 3545805590480996290, 37, 'fca19e23a39b426bf7b3dee543f08b630de92da922f4a34586cc678dcb86ca87', NULL, NULL, NULL, 'batch_066371f6cabc5aef9b4b6464ec93', 'item_066371f6cad8e9ce67c43e81582f', 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', NULL, 36, 16, 0, false, 'length', NULL, 1798190983.229731, 0, NULL, 1798190983.236029, 1798190983.236029, 1798190983.249724, 1798190983.249724);
INSERT INTO public.jobs VALUES ('job_066371f6895911fb143dcd3ec2d4', 'team', 'tiny', 2, '5ad1536bb660375972bd1076', '000000001job_066371f6895911fb143dcd3ec2d4', 'succeeded', '\x007b2270726f6d7074223a2248656c6c6f222c226d6f64656c223a2274696e79222c226d61785f746f6b656e73223a342c226c6f6770726f6273223a6e756c6c2c227072696f72697479223a226c6f77227d', NULL, 6433900510766488222, 2, NULL, NULL, NULL, NULL, 'batch_066371f688b0a398915691573451', 'item_066371f6895eee8edea84b417690', 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', NULL, 2, 4, 0, false, 'length', NULL, 1798190978.916294, 0, NULL, 1798190978.939744, 1798190978.939744, 1798190978.950692, 1798190978.950692);
INSERT INTO public.jobs VALUES ('job_066371f6c900b4df591fdb0c584d', 'team', 'tiny', 2, 'abfa8cb3c7616bff8d175866', '000000001job_066371f6c900b4df591fdb0c584d', 'succeeded', '\x0167414141414142724c6a6548516b6a677146687561575f4262743578424c3844495867444e74664a5a4b735f6d6530796137472d4431717373685370643778785a6430784a4f3364456f466b694c392d5951455241614b7569744d4f566851743241786152704c76775a6c35444d2d5355655459364155517a3138714d34535949556f4161756746754a63577349366946784c5869634262487a4b304f6f6f59724f6b75437446757a4b5f62366f38485547347473613468575a375f4964707a5a6e69713845306968517441', NULL, 1351612675003019015, 2, NULL, NULL, NULL, NULL, 'batch_066371f6c844b0d45a0d39d70fc1', 'item_066371f6c9096802fa7dc586fbfb', 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', NULL, 2, 4, 0, false, 'length', NULL, 1798190983.088786, 0, NULL, 1798190983.111195, 1798190983.111195, 1798190983.126304, 1798190983.126304);
INSERT INTO public.jobs VALUES ('job_066371f6c6470574466d5104da32', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_066371f6c6470574466d5104da32', 'succeeded', '\x0167414141414142724c6a65476f53624273506566496938586d776a46346f5a744b6a4f63316b4a7a6a754b724169416f5230342d695934512d70416d4d694a374b474c4173424f4b46766c456b6d35634b716d634b505f73532d56346c6f5957596b6348643735444f4b317a5f7a5078437479664346716642726e706f51564234474537376837374752734f77487473664d7278594b64454f4a5362304d6f454a527966364d35346d6c623546525a385335493235706b3464464344334a745f624359544d4e4462376b6c415275334f5f72433550303462434a6e34465447426f673d3d', NULL, 5948344455353431577, 19, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', '\x0167414141414142724c6a6547654578654f67682d4c533655364359314664514e774e5478356f4b63586b704a6354765a71686f4f6854656d4839534b624a7761684358784271505632577930795a6f51756e4a43794c312d5767417869743361497444435a64337a536954375a6a636c7331476e6d41596b55705a774d68475037535a69754245326e6155535f494369466f6f414336525a646e6366302d7479656774326b386b6f64704976314c3730507250553477733d', 19, 6, 0, false, 'length', NULL, 1798190982.913704, 0, NULL, 1798190982.931058, 1798190982.931058, 1798190982.967534, 1798190982.975798);
INSERT INTO public.jobs VALUES ('job_066371f6c7c3e559973d93181b24', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_066371f6c7c3e559973d93181b24', 'succeeded', '\x0167414141414142724c6a6548496350695f5446686b79736d7941714a76486445696b384241747663337133706e4f6b41636c4a777366647052666b415f7339684e6b7a63777a335630624874645a6871465266365559566e737036575a474570455543394f706c36696b6b684832572d654c6c38344e774f767773573831466a617750354a4636796d6754665646703143667a666973714a644d485a35526c515258323151455a35547a506d52462d756c4c6d6470326f51654a4b766a346b762d627671424674372d3438567a44315f7459666e446b58364f705a6a653668356161544d7472695f795949556d616e75584e64687678444b712d62624f424e2d4945486a6c486c7362645378', '\x0167414141414142724c6a65482d74776838476e68753850554f487645775234304f426644706669506d454b6c706f557279445a784d525f5377726f7a615445716b7361706151356f353576386b454242465538327665427143365145555339374d4774676e4441417565677571735677744155533941587a4f44446e54784a434b313353646c4c58382d484f657a65764246454a3833332d347a466e6f6d32696b71524b5659694652696d5174324f585066437a4b4b77745478576c4e5969755f335f743336356a72633948', 9133835734687234190, 14, NULL, NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, '89dcbdfc5b2e057497ed3e7ae79fd341', NULL, 14, 16, 0, false, 'length', NULL, 1798190983.006573, 0, NULL, 1798190983.013757, 1798190983.013757, 1798190983.022829, 1798190983.027661);
INSERT INTO public.jobs VALUES ('job_066371f6ce61cc9c9b00eb75ca21', 'team', 'tiny', 1, '02cbccd407db1781a575c56f', 'job_066371f6ce61cc9c9b00eb75ca21', 'queued', '\x0167414141414142724c6a6548466e397349387475497837776139764865636d582d6e567971594c3348496367424f7271334f397249554e697a5a4251453431557474636448327053325052346c357577644a304561616d772d33714532726c343475463558624352564c775a626a3952795667337a3838696c48437853645f4876784136685673385533596c66354954366873664b6252557165427942782d446b673d3d', NULL, 1, 15, '62b9c4a3751de2d557d06ca488aa864477cd6210e7c857a55c7d1372e678b44f', NULL, NULL, NULL, NULL, NULL, 1, 0, 1, NULL, NULL, NULL, 15, 0, 0, false, NULL, NULL, 1798190983.440006, 0, NULL, 1798190983.446248, 1798190983.446248, NULL, NULL);
INSERT INTO public.models VALUES ('tiny', '89dcbdfc5b2e057497ed3e7ae79fd341', 2048, '{"name": "tiny", "fingerprint": "89dcbdfc5b2e057497ed3e7ae79fd341", "context_length": 2048, "vocab_size": 420, "tokenizer_json": "{\"version\":\"1.0\",\"truncation\":null,\"padding\":null,\"added_tokens\":[{\"id\":0,\"content\":\"<|endoftext|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true},{\"id\":1,\"content\":\"<|im_start|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true},{\"id\":2,\"content\":\"<|im_end|>\",\"single_word\":false,\"lstrip\":false,\"rstrip\":false,\"normalized\":false,\"special\":true}],\"normalizer\":null,\"pre_tokenizer\":{\"type\":\"ByteLevel\",\"add_prefix_space\":false,\"trim_offsets\":true,\"use_regex\":true},\"post_processor\":null,\"decoder\":{\"type\":\"ByteLevel\",\"add_prefix_space\":true,\"trim_offsets\":true,\"use_regex\":true},\"model\":{\"type\":\"BPE\",\"dropout\":null,\"unk_token\":null,\"continuing_subword_prefix\":null,\"end_of_word_suffix\":null,\"fuse_unk\":false,\"byte_fallback\":false,\"ignore_merges\":false,\"vocab\":{\"<|endoftext|>\":0,\"<|im_start|>\":1,\"<|im_end|>\":2,\"!\":3,\"\\\"\":4,\"#\":5,\"$\":6,\"%\":7,\"&\":8,\"''\":9,\"(\":10,\")\":11,\"*\":12,\"+\":13,\",\":14,\"-\":15,\".\":16,\"/\":17,\"0\":18,\"1\":19,\"2\":20,\"3\":21,\"4\":22,\"5\":23,\"6\":24,\"7\":25,\"8\":26,\"9\":27,\":\":28,\";\":29,\"<\":30,\"=\":31,\">\":32,\"?\":33,\"@\":34,\"A\":35,\"B\":36,\"C\":37,\"D\":38,\"E\":39,\"F\":40,\"G\":41,\"H\":42,\"I\":43,\"J\":44,\"K\":45,\"L\":46,\"M\":47,\"N\":48,\"O\":49,\"P\":50,\"Q\":51,\"R\":52,\"S\":53,\"T\":54,\"U\":55,\"V\":56,\"W\":57,\"X\":58,\"Y\":59,\"Z\":60,\"[\":61,\"\\\\\":62,\"]\":63,\"^\":64,\"_\":65,\"`\":66,\"a\":67,\"b\":68,\"c\":69,\"d\":70,\"e\":71,\"f\":72,\"g\":73,\"h\":74,\"i\":75,\"j\":76,\"k\":77,\"l\":78,\"m\":79,\"n\":80,\"o\":81,\"p\":82,\"q\":83,\"r\":84,\"s\":85,\"t\":86,\"u\":87,\"v\":88,\"w\":89,\"x\":90,\"y\":91,\"z\":92,\"{\":93,\"|\":94,\"}\":95,\"~\":96,\"\u00a1\":97,\"\u00a2\":98,\"\u00a3\":99,\"\u00a4\":100,\"\u00a5\":101,\"\u00a6\":102,\"\u00a7\":103,\"\u00a8\":104,\"\u00a9\":105,\"\u00aa\":106,\"\u00ab\":107,\"\u00ac\":108,\"\u00ae\":109,\"\u00af\":110,\"\u00b0\":111,\"\u00b1\":112,\"\u00b2\":113,\"\u00b3\":114,\"\u00b4\":115,\"\u00b5\":116,\"\u00b6\":117,\"\u00b7\":118,\"\u00b8\":119,\"\u00b9\":120,\"\u00ba\":121,\"\u00bb\":122,\"\u00bc\":123,\"\u00bd\":124,\"\u00be\":125,\"\u00bf\":126,\"\u00c0\":127,\"\u00c1\":128,\"\u00c2\":129,\"\u00c3\":130,\"\u00c4\":131,\"\u00c5\":132,\"\u00c6\":133,\"\u00c7\":134,\"\u00c8\":135,\"\u00c9\":136,\"\u00ca\":137,\"\u00cb\":138,\"\u00cc\":139,\"\u00cd\":140,\"\u00ce\":141,\"\u00cf\":142,\"\u00d0\":143,\"\u00d1\":144,\"\u00d2\":145,\"\u00d3\":146,\"\u00d4\":147,\"\u00d5\":148,\"\u00d6\":149,\"\u00d7\":150,\"\u00d8\":151,\"\u00d9\":152,\"\u00da\":153,\"\u00db\":154,\"\u00dc\":155,\"\u00dd\":156,\"\u00de\":157,\"\u00df\":158,\"\u00e0\":159,\"\u00e1\":160,\"\u00e2\":161,\"\u00e3\":162,\"\u00e4\":163,\"\u00e5\":164,\"\u00e6\":165,\"\u00e7\":166,\"\u00e8\":167,\"\u00e9\":168,\"\u00ea\":169,\"\u00eb\":170,\"\u00ec\":171,\"\u00ed\":172,\"\u00ee\":173,\"\u00ef\":174,\"\u00f0\":175,\"\u00f1\":176,\"\u00f2\":177,\"\u00f3\":178,\"\u00f4\":179,\"\u00f5\":180,\"\u00f6\":181,\"\u00f7\":182,\"\u00f8\":183,\"\u00f9\":184,\"\u00fa\":185,\"\u00fb\":186,\"\u00fc\":187,\"\u00fd\":188,\"\u00fe\":189,\"\u00ff\":190,\"\u0100\":191,\"\u0101\":192,\"\u0102\":193,\"\u0103\":194,\"\u0104\":195,\"\u0105\":196,\"\u0106\":197,\"\u0107\":198,\"\u0108\":199,\"\u0109\":200,\"\u010a\":201,\"\u010b\":202,\"\u010c\":203,\"\u010d\":204,\"\u010e\":205,\"\u010f\":206,\"\u0110\":207,\"\u0111\":208,\"\u0112\":209,\"\u0113\":210,\"\u0114\":211,\"\u0115\":212,\"\u0116\":213,\"\u0117\":214,\"\u0118\":215,\"\u0119\":216,\"\u011a\":217,\"\u011b\":218,\"\u011c\":219,\"\u011d\":220,\"\u011e\":221,\"\u011f\":222,\"\u0120\":223,\"\u0121\":224,\"\u0122\":225,\"\u0123\":226,\"\u0124\":227,\"\u0125\":228,\"\u0126\":229,\"\u0127\":230,\"\u0128\":231,\"\u0129\":232,\"\u012a\":233,\"\u012b\":234,\"\u012c\":235,\"\u012d\":236,\"\u012e\":237,\"\u012f\":238,\"\u0130\":239,\"\u0131\":240,\"\u0132\":241,\"\u0133\":242,\"\u0134\":243,\"\u0135\":244,\"\u0136\":245,\"\u0137\":246,\"\u0138\":247,\"\u0139\":248,\"\u013a\":249,\"\u013b\":250,\"\u013c\":251,\"\u013d\":252,\"\u013e\":253,\"\u013f\":254,\"\u0140\":255,\"\u0141\":256,\"\u0142\":257,\"\u0143\":258,\"\u0120t\":259,\"he\":260,\"\u0120a\":261,\"\u0120the\":262,\"at\":263,\"er\":264,\"it\":265,\"nd\":266,\"or\":267,\"st\":268,\"\u0120w\":269,\"al\":270,\"es\":271,\"in\":272,\"ue\":273,\"\\\":\":274,\"ea\":275,\"nt\":276,\"ou\":277,\"ri\":278,\"\u0120\\\"\":279,\"\u0120o\":280,\"\u0120p\":281,\"\u0120th\":282,\"\u0120and\":283,\"ed\":284,\"em\":285,\"ld\":286,\"ll\":287,\"lat\":288,\"ma\":289,\"nc\":290,\"ns\":291,\"ra\":292,\"se\":293,\"\u0120b\":294,\"\u0120f\":295,\"\u0120u\":296,\"\u0120it\":297,\"\u0120st\":298,\"\u0120in\":299,\"\u0120to\":300,\"\u0120ab\":301,\"\u0120wa\":302,\"\u0120wor\":303,\"\u0120thr\":304,\"\\\",\":305,\"10\":306,\"Fra\":307,\"He\":308,\"Su\":309,\"The\":310,\"Wh\":311,\"Whe\":312,\"],\":313,\"ac\":314,\"ak\":315,\"am\":316,\"ap\":317,\"and\":318,\"ast\":319,\"ant\":320,\"ch\":321,\"cou\":322,\"cap\":323,\"dg\":324,\"ee\":325,\"eo\":326,\"et\":327,\"ew\":328,\"ex\":329,\"eat\":330,\"enc\":331,\"for\":332,\"gh\":333,\"hand\":334,\"is\":335,\"ist\":336,\"jo\":337,\"ker\":338,\"ked\":339,\"ket\":340,\"le\":341,\"ms\":342,\"mor\":343,\"mma\":344,\"nu\":345,\"nin\":346,\"nam\":347,\"ov\":348,\"ple\":349,\"que\":350,\"ru\":351,\"rue\":352,\"rea\":353,\"rket\":354,\"ss\":355,\"sy\":356,\"ser\":357,\"sea\":358,\"to\":359,\"true\":360,\"ver\":361,\"val\":362,\"wn\":363,\"wer\":364,\"ze\":365,\"{\\\"\":366,\"\u0120[\":367,\"\u0120ea\":368,\"\u0120ri\":369,\"\u0120lat\":370,\"\u0120ma\":371,\"\u0120se\":372,\"\u012010\":373,\"\u0120Fra\":374,\"\u0120He\":375,\"\u0120Wh\":376,\"\u0120cap\":377,\"\u0120hand\":378,\"\u0120is\":379,\"\u0120jo\":380,\"\u0120mor\":381,\"\u0120nu\":382,\"\u0120que\":383,\"\u0120ru\":384,\"\u0120sea\":385,\"\u0120tal\":386,\"\u0120tra\":387,\"\u0120tak\":388,\"\u0120tex\":389,\"her\":390,\"\u0120ans\":391,\"\u0120ass\":392,\"ital\":393,\"ited\":394,\"item\":395,\"nder\":396,\"ores\":397,\"stem\":398,\"\u0120weat\":399,\"alse\":400,\"ntenc\":401,\"out\":402,\"ough\":403,\"ridg\":404,\"rize\":405,\"\u0120of\":406,\"\u0120on\":407,\"\u0120old\":408,\"\u0120plat\":409,\"\u0120past\":410,\"\u0120peo\":411,\"\u0120that\":412,\"llo\":413,\"nce\":414,\"\u0120bac\":415,\"\u0120bridg\":416,\"\u0120few\":417,\"\u0120false\":418,\"\u0120user\":419},\"merges\":[[\"\u0120\",\"t\"],[\"h\",\"e\"],[\"\u0120\",\"a\"],[\"\u0120t\",\"he\"],[\"a\",\"t\"],[\"e\",\"r\"],[\"i\",\"t\"],[\"n\",\"d\"],[\"o\",\"r\"],[\"s\",\"t\"],[\"\u0120\",\"w\"],[\"a\",\"l\"],[\"e\",\"s\"],[\"i\",\"n\"],[\"u\",\"e\"],[\"\\\"\",\":\"],[\"e\",\"a\"],[\"n\",\"t\"],[\"o\",\"u\"],[\"r\",\"i\"],[\"\u0120\",\"\\\"\"],[\"\u0120\",\"o\"],[\"\u0120\",\"p\"],[\"\u0120t\",\"h\"],[\"\u0120a\",\"nd\"],[\"e\",\"d\"],[\"e\",\"m\"],[\"l\",\"d\"],[\"l\",\"l\"],[\"l\",\"at\"],[\"m\",\"a\"],[\"n\",\"c\"],[\"n\",\"s\"],[\"r\",\"a\"],[\"s\",\"e\"],[\"\u0120\",\"b\"],[\"\u0120\",\"f\"],[\"\u0120\",\"u\"],[\"\u0120\",\"it\"],[\"\u0120\",\"st\"],[\"\u0120\",\"in\"],[\"\u0120t\",\"o\"],[\"\u0120a\",\"b\"],[\"\u0120w\",\"a\"],[\"\u0120w\",\"or\"],[\"\u0120th\",\"r\"],[\"\\\"\",\",\"],[\"1\",\"0\"],[\"F\",\"ra\"],[\"H\",\"e\"],[\"S\",\"u\"],[\"T\",\"he\"],[\"W\",\"h\"],[\"W\",\"he\"],[\"]\",\",\"],[\"a\",\"c\"],[\"a\",\"k\"],[\"a\",\"m\"],[\"a\",\"p\"],[\"a\",\"nd\"],[\"a\",\"st\"],[\"a\",\"nt\"],[\"c\",\"h\"],[\"c\",\"ou\"],[\"c\",\"ap\"],[\"d\",\"g\"],[\"e\",\"e\"],[\"e\",\"o\"],[\"e\",\"t\"],[\"e\",\"w\"],[\"e\",\"x\"],[\"e\",\"at\"],[\"e\",\"nc\"],[\"f\",\"or\"],[\"g\",\"h\"],[\"h\",\"and\"],[\"i\",\"s\"],[\"i\",\"st\"],[\"j\",\"o\"],[\"k\",\"er\"],[\"k\",\"ed\"],[\"k\",\"et\"],[\"l\",\"e\"],[\"m\",\"s\"],[\"m\",\"or\"],[\"m\",\"ma\"],[\"n\",\"u\"],[\"n\",\"in\"],[\"n\",\"am\"],[\"o\",\"v\"],[\"p\",\"le\"],[\"q\",\"ue\"],[\"r\",\"u\"],[\"r\",\"ue\"],[\"r\",\"ea\"],[\"r\",\"ket\"],[\"s\",\"s\"],[\"s\",\"y\"],[\"s\",\"er\"],[\"s\",\"ea\"],[\"t\",\"o\"],[\"t\",\"rue\"],[\"v\",\"er\"],[\"v\",\"al\"],[\"w\",\"n\"],[\"w\",\"er\"],[\"z\",\"e\"],[\"{\",\"\\\"\"],[\"\u0120\",\"[\"],[\"\u0120\",\"ea\"],[\"\u0120\",\"ri\"],[\"\u0120\",\"lat\"],[\"\u0120\",\"ma\"],[\"\u0120\",\"se\"],[\"\u0120\",\"10\"],[\"\u0120\",\"Fra\"],[\"\u0120\",\"He\"],[\"\u0120\",\"Wh\"],[\"\u0120\",\"cap\"],[\"\u0120\",\"hand\"],[\"\u0120\",\"is\"],[\"\u0120\",\"jo\"],[\"\u0120\",\"mor\"],[\"\u0120\",\"nu\"],[\"\u0120\",\"que\"],[\"\u0120\",\"ru\"],[\"\u0120\",\"sea\"],[\"\u0120t\",\"al\"],[\"\u0120t\",\"ra\"],[\"\u0120t\",\"ak\"],[\"\u0120t\",\"ex\"],[\"he\",\"r\"],[\"\u0120a\",\"ns\"],[\"\u0120a\",\"ss\"],[\"it\",\"al\"],[\"it\",\"ed\"],[\"it\",\"em\"],[\"nd\",\"er\"],[\"or\",\"es\"],[\"st\",\"em\"],[\"\u0120w\",\"eat\"],[\"al\",\"se\"],[\"nt\",\"enc\"],[\"ou\",\"t\"],[\"ou\",\"gh\"],[\"ri\",\"dg\"],[\"ri\",\"ze\"],[\"\u0120o\",\"f\"],[\"\u0120o\",\"n\"],[\"\u0120o\",\"ld\"],[\"\u0120p\",\"lat\"],[\"\u0120p\",\"ast\"],[\"\u0120p\",\"eo\"],[\"\u0120th\",\"at\"],[\"ll\",\"o\"],[\"nc\",\"e\"],[\"\u0120b\",\"ac\"],[\"\u0120b\",\"ridg\"],[\"\u0120f\",\"ew\"],[\"\u0120f\",\"alse\"],[\"\u0120u\",\"ser\"]]}}", "chat_template": "{% for message in messages %}{{ ''<|im_start|>'' + message[''role''] + ''\n'' + message[''content''] + ''<|im_end|>\n'' }}{% endfor %}{% if add_generation_prompt %}{{ ''<|im_start|>assistant\n'' }}{% endif %}", "special_tokens": {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}}', 1798190982.791925);
INSERT INTO public.outputs VALUES ('job_066371f686f642e089a445b61491', 0, '\x007b22746f6b656e5f696473223a5b3237355d2c2274657874223a226561222c226c6f6770726f6273223a5b7b22746f6b656e223a226561222c226c6f6770726f62223a2d302e363338393736333335353235353132372c226279746573223a5b3130312c39375d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226561222c226c6f6770726f62223a2d302e363338393736333335353235353132372c226279746573223a5b3130312c39375d7d5d7d5d7d');
INSERT INTO public.outputs VALUES ('job_066371f686f642e089a445b61491', 1, '\x007b22746f6b656e5f696473223a5b3337362c3339312c3133322c3135382c3133325d2c2274657874223a2220576820616e73efbfbdefbfbd222c226c6f6770726f6273223a5b7b22746f6b656e223a22205768222c226c6f6770726f62223a2d312e373436373734373932363731323033362c226279746573223a5b33322c38372c3130345d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22205768222c226c6f6770726f62223a2d312e373436373734373932363731323033362c226279746573223a5b33322c38372c3130345d7d5d7d2c7b22746f6b656e223a2220616e73222c226c6f6770726f62223a2d332e3637323134343635313431323936342c226279746573223a5b33322c39372c3131302c3131355d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226572222c226c6f6770726f62223a2d322e3434373835303436353737343533362c226279746573223a5b3130312c3131345d7d5d7d2c7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d342e3431353039383139303330373631372c226279746573223a5b3139375d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d322e3330373333323735343133353133322c226279746573223a5b3136325d7d5d7d2c7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d322e3833393437303134383038363534382c226279746573223a5b3232335d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a226578222c226c6f6770726f62223a2d322e3034313334363738383430363337322c226279746573223a5b3130312c3132305d7d5d7d2c7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d312e3230333938393032383933303636342c226279746573223a5b3139375d2c22746f705f6c6f6770726f6273223a5b7b22746f6b656e223a22efbfbd222c226c6f6770726f62223a2d312e3230333938393032383933303636342c226279746573223a5b3139375d7d5d7d5d7d');
INSERT INTO public.outputs VALUES ('job_066371f6884608b89fab9c611a0d', 0, '\x007b22746f6b656e5f696473223a5b315d2c2274657874223a22227d');
INSERT INTO public.outputs VALUES ('job_066371f6884608b89fab9c611a0d', 1, '\x007b22746f6b656e5f696473223a5b3335352c3338372c3130312c34382c33342c3430312c33352c39382c3239332c3330392c3130362c32382c3236302c38372c33355d2c2274657874223a22737320747261efbfbd4e406e74656e6341efbfbd73655375efbfbd3a68657541227d');
INSERT INTO public.outputs VALUES ('job_066371f6895911fb143dcd3ec2d4', 0, '\x007b22746f6b656e5f696473223a5b3233342c38332c3135362c3233385d2c2274657874223a22efbfbd71dd8d227d');
INSERT INTO public.outputs VALUES ('job_066371f68b206c472f9319e4dc8d', 0, '\x007b22746f6b656e5f696473223a5b33342c3431382c312c3131362c3237352c3137312c3339322c3239382c3332372c3337302c312c3239382c3236302c3430342c3233382c3130395d2c2274657874223a22402066616c7365efbfbd6561efbfbd206173732073746574206c6174207374686572696467efbfbdefbfbd227d');
INSERT INTO public.outputs VALUES ('job_066371f6c6470574466d5104da32', 0, '\x0167414141414142724c6a6547336230366347623359584d72747077744f4f6c693643753858455a694646717738735738756d314c366f4e696d55775a327268615a3561684567626e37586d716d4c357a36493462474331655731574a36766a7a506e75355a6f513162447778315364695972384b6f624e323455567562726c63766757634d5f5f6b774e5f3635686d717443524c31716d42463551705a565246394d37516f4d6f674948585233516e6c3159527939614863584d7756766c676559723866327a7a682d307a553457414139557252316e354f6e354f5676547a58713243794e786e466e6e513565484a58656a374e345f647376465957434c7672616a6166413858643930614f4d616c6659616833736e4356645f5f75464e716571307362366c5a324d64477463773677334c4f71642d303365443071317452684768504852727556594c7942');
INSERT INTO public.outputs VALUES ('job_066371f6c6470574466d5104da32', 1, '\x0167414141414142724c6a6547457275354373374952697830644145675431634d756544654c767050324d6a5a64556c36595f314f324661556a75494739616836656342344d6238584a6d5f56483265646d476777487071334d57314a4f3478434f5f774a4a6242594c7133466d6b2d6c5a457a37467871784d416e415f4a4c5141703434796935622d3446637a657a556f3074735a697079594b6d634c54754476786a5577786b6e7a50336b736c5a5567426243556c662d337439456b4b7a7744424235386278303034765f7353724e6c4a7967536d535333695a7945667a6232564d31383946346b694c586434477a504b53666d665256354f5232344b4d494634634b594744756b6e6e4f31454246596f5153474e67305a62435f6e364a664d6656366251306665316b4352734d79706b625673313779716a44733166527a6b645373794c7754796e6b4273584b4d6867686e664743744c434333764344734f43654d70306848424458585341333468347565744a654a536d4152497971316671794d774465556c435369674f324f42336f6f6a4671737672446e5373424d5341436c43634f506f3035794f45505f6c4a6f6251635a56386876374c46364444346443394b4f5978343437594e6261494169384c35393535345650324e52436e74627651325076635849324e356a562d4a69626e49456c41427168316c304b7a6d2d4e32304d445465622d2d4d6d4b6d43366d61394c464758455930434262336a3565666842656843716d7970785747344171576f7a69684c444669424138474f544c586f7866417958533968752d7741536563705a4b552d7573627a31566b484657566c433673705332357330456f6c65386d70616148442d6f323453636b7171336668336c4c56614b5665446c506b5f32564e4d543363347a7043534f4b7238754a6e64734c6c444f6a536d555f58304c53446c63544247384169675445366a5f59434a7767725978425150426f6d6e56783354784d5542755a364c58562d715851324c7a39536d6251644953774563725872794658656d6f376a58647341375f674d4b55666b636a59784e4b6c587a4e566574707530326145786651616849443536316c434f626d656775322d695055677a7447796941555a31577a5554384f436f4a51334c48584a486a7258344d74354e37634451755862542d4c616d764849594d6a4639644a48612d3665496e4f71516c786a6973725151416b636d494c3574644b5445795a676d547947486e6276586c487a4c622d49776564654b4c3765483234517072325f652d524a305169734e6d555766644d39774b593951575f6976497a4c6d494f465a4a6c776a537955685f744a36583075576d586571365a777335486f39795a434d617a4175536963393932513433596c66664d5f64456963344f325a51503974394e747843305638514f39706f4d695a4c6d47474a425a56344b4d386f3466456a42564f3961577950386e346f366a544c4c6a6f377a762d5255414172783876657a316d3868686e516633314a57364473617679773548464852653844636e55496953796576484a515f2d66474e62435948732d375f4671536f387237633434744a5a33657845634974426634466b74336c456e5934684c4a4573337873696f694f36496b6f634173797172647138764448784e647567536e414767785f77584266765764436f37324c7a736c4e492d59687847673d3d');
INSERT INTO public.outputs VALUES ('job_066371f6c7c3e559973d93181b24', 0, '\x0167414141414142724c6a6548547247454b786f3671536572534c6b7635315450535f3041555339515738334a2d456a4c746a61375238524c693752694a2d576a4f7a475f663250776d4d48314c6e68474a666b752d304e4273696c32756d6c69416445644e75574c64656736437873454d4964797a61553d');
INSERT INTO public.outputs VALUES ('job_066371f6c7c3e559973d93181b24', 1, '\x0167414141414142724c6a65485f72466e67704b4d31796430734f72663477387173613164357863593436487356494e326f517a377a4e6b484953796e4439504c61485662475a2d495244495749594b4c37795848516e6237454e4268735f684a347a79416e63474666544637785266794c515f5855444d5f4b4a4b302d745a45545634674443333064366932565a334350514d76683156446c74374e697a78374133795a4432694478446731574f5f39474251356c39323369775a3957336c6b7858734236354b4b5766795a4a4d3136394449464b446b455a43384b3153414a2d534931335a6c44346437724350424d4a6c35724130343d');
INSERT INTO public.outputs VALUES ('job_066371f6c900b4df591fdb0c584d', 0, '\x0167414141414142724c6a654868696a7575697a6b634f72706d4b6848727050704833554636437271536b747344686e48767856332d56742d46546c516545796f4b356576705f7a6e7a4439617830306e6d53675478417168616a7a62654e76786e63793558455a5a6a646d6137333546426561594557466b6e6a6d693733443044425249544a67594635366978554876714836324a6b3876365574797344552d69673d3d');
INSERT INTO public.outputs VALUES ('job_066371f6cb236c3311c6963ed3dc', 0, '\x0167414141414142724c6a654876337a7a65586857517a394e4f5461384730706571486a6e5046794559486677694c50335a6e745a4650456a4f544e36466e546d3561674641704f6e4477384535773548375551545435616877766f45395a425a37656143595945386a6b7769667575637253446e786a493567764d7a713748346667313956464237526b4f6276633356375162536f323637656f6757434c676a5954545f324943644e737758387278684e5773556b437176384c73475a535f38305067326c5f6164735439515a6b6f435747493155685f53324c7952533376433249666574514e6e4d7567646a46727167586c763954553d');
INSERT INTO public.results VALUES ('batch_066371f688b0a398915691573451', 1, 'batch_req_066371f68a5220f67c1837d36c72', 'item_066371f6895eee8edea84b417690', true, false, 506, '\x007b226964223a2262617463685f7265715f30363633373166363861353232306636376331383337643336633732222c22637573746f6d5f6964223a2261222c22726573706f6e7365223a7b227374617475735f636f6465223a3230302c22726571756573745f6964223a226a6f625f30363633373166363839353931316662313433646364336563326434222c22626f6479223a7b226964223a22636d706c2d30363633373166363839353931316662313433646364336563326434222c226f626a656374223a22746578745f636f6d706c6574696f6e222c2263726561746564223a313739383139303937382c226d6f64656c223a2274696e79222c2263686f69636573223a5b7b22696e646578223a302c226c6f6770726f6273223a6e756c6c2c2266696e6973685f726561736f6e223a226c656e677468222c2274657874223a22efbfbd71dd8d227d5d2c227573616765223a7b2270726f6d70745f746f6b656e73223a322c22636f6d706c6574696f6e5f746f6b656e73223a342c22746f74616c5f746f6b656e73223a362c2270726f6d70745f746f6b656e735f64657461696c73223a7b226361636865645f746f6b656e73223a307d7d7d7d2c226572726f72223a6e756c6c7d');
INSERT INTO public.results VALUES ('batch_066371f68ab476fcfadd9b54a4f2', 1, 'item_066371f68bcae98692f3b6e3e683', 'item_066371f68ad1ef49fb32d71e4686', true, false, 435, '\x007b226964223a226974656d5f30363633373166363862636165393836393266336236653365363833222c22646f63756d656e745f6964223a2261222c22737461747573223a22737563636565646564222c2273756d6d617279223a22402066616c7365efbfbd6561efbfbd206173732073746574206c6174207374686572696467efbfbdefbfbd222c226572726f72223a6e756c6c2c2263686172616374657273223a31332c2273656374696f6e73223a5b7b227374617274223a302c22656e64223a31332c2273756d6d617279223a22402066616c7365efbfbd6561efbfbd206173732073746574206c6174207374686572696467efbfbdefbfbd227d5d2c22666c616773223a5b226375745f6f6666225d2c22636163686564223a66616c73652c227573616765223a7b2270726f6d70745f746f6b656e73223a33362c22636f6d706c6574696f6e5f746f6b656e73223a31362c22746f74616c5f746f6b656e73223a35322c226361636865645f746f6b656e73223a307d7d');
INSERT INTO public.results VALUES ('batch_066371f6c844b0d45a0d39d70fc1', 1, 'batch_req_066371f6ca0cbf9083837395bafd', 'item_066371f6c9096802fa7dc586fbfb', true, false, 502, '\x0167414141414142724c6a65486c7a51384a6c6674665357456f4b6245482d515847416c333747794c756970634c555679796a6b5069787a6c69447167666730717554546473384c4a336e71387339614450734c762d6d427053542d416c5367386665617030424e466467433374397a306c4962794b495631526b76505a6a417766486c6b74745978594d6d4f76434e414c5761752d49774459416c51484a36535a796b6b6d363975744331764d3447496c456475497539766d4c6d5f584d6263594b65536e547637474e7650317564794b344c6e6472543170356d34674f5269736165775762467a334d2d506c7a357062357142316f757a6f6b357235364e5863396d627055684a7538597271554f4e684933556373664552716a7773793632444b6137364c4443716d2d474869717a6d79655f673938583549636962647561767141727170787564713835624f4342674b34754e7434365a737266474965434b4750613177387964687a556765317a4f4a344c7a4848756350716968415744426650446a4269417a316766726c79664a65353831785970706e744a434d7045414873567a3854306b572d634d5963326171344568684d6568754278787362495959306b4a636f475a5676366e5230626174477a777347566a485a4838326658377a716c6236654d585f5f38474b6c524d674c304331744a57586f54336837504d6770655753674f38514363493635687532525a4161344b586e4e587846704562394f6b6f5a335272366339707938594c6f423635417631683439525a38335946456170446c5a74445f616f5075647675696b32783368355454574c58494a33575a79334e437371613844486279766467377a595f737075307476665952427159555359335773706662785539574e51565741766a374761353436724a6e334c79504b507065574e39364449784d7661415759454b73513d');
INSERT INTO public.results VALUES ('batch_066371f6cabc5aef9b4b6464ec93', 1, 'item_066371f6cbd511f618be6cba8853', 'item_066371f6cad8e9ce67c43e81582f', true, false, 435, '\x0167414141414142724c6a65486b695f79374c366b646877363041504d5a75425a43446475502d6e47462d5a4e487868466364734d6a6863575f7731447747634953686c7676564c456769496c30336c3650526d7275505447636c376e5343774231383054326a6a4368506331314e6d4959776e33586a73674a536a4f4875762d454955367239337472314a6f674d472d352d6672724436476e617479315a675374682d367155536f476d73634c734c416f686d337372354f36794e6e5053486e463948352d4f3737577a465443565478534834355f58566b30734a535f6a5f305f446653525a4e6f696a6d6f68465342496b694d583443754143316a5243737a397545597232416a4243694f7a59644f6b43625864306b39374a7965315566746a4d376e5f31746f724b56687538634a4134524338554e384546505670484d3541524a4c2d5a65365530623361545a686c54387263676a4b656d79635749535f30545242322d705f654c304b4a596a55314d576741565f793645324c4b4466685674583256613378736c4f33455a674e51533838517059564a435844637971575a437a6934717943744d4c74365251644379502d4c354d3244544c74496d325f6b764b4173456f55306570694846534b394933454732526a4d6477637a6662422d32486a567148723576574b4830696c324b4e4f394e72756c7562524b69726241724549384a353446462d444a477646556b4e454243784a44367a6b456366387345587739756166546d4a4548397248543242775951306e6f354f32457363494b707866774133726c43544c');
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
CREATE INDEX jobs_by_item ON public.jobs USING btree (item_id) WHERE (item_id IS NOT NULL);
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
