use super::*;

#[test]
fn relaxation_has_the_same_bits_everywhere_and_reports_its_boards_energy() {
    for (shape, count, method, temperature) in [
        ([6, 6], 11, Method::Adam, 0.01),
        ([13, 13], 1100, Method::Descent, 0.0),
        ([260, 261], 2, Method::Descent, 0.0),
    ] {
        let mut pins = vec![f32::NAN; shape[0] * shape[1]];
        (pins[1], pins[shape[1] + 2]) = (1.0, 0.25);
        let model =
            every_term(shape, true, 0.2).with_pins(View::from(&pins).reshape(&shape).unwrap()).unwrap();
        let (start, settings) = (
            model.random_boards(count, 3).unwrap(),
            relax(|relax| {
                (relax.steps, relax.method, relax.temperature) =
                    (if count == 11 { 70 } else { 7 }, method, temperature)
            }),
        );
        let expected = model.relax(&start, &settings, &mut ()).unwrap();
        assert_eq!(widened(&expected.boards)[shape[1] + 2], 0.25);
        let alone = model.relax(start.view().slice(0, 0..1).unwrap(), &settings, &mut ()).unwrap();
        assert_eq!(bits(&alone.boards), bits(&expected.boards)[..pins.len()]);
        for device in devices::all()
            .into_iter()
            .chain(devices::gpus().iter().filter(|_| count == 11).map(|gpu| cramped(gpu, 4096)))
        {
            let mut settings = settings.clone();
            (settings.device, settings.records) = (Some(device.clone()), 2 + 2 * u32::from(count == 2));
            let relaxed = model.relax(&start, &settings, &mut ()).unwrap();
            assert_eq!(relaxed.energy, model.energy(&relaxed.boards, Some(&device)).unwrap());
            assert_eq!(
                relaxed.history.last().unwrap().energy.sum,
                truesum::mean(&relaxed.energy.iter().map(|energy| energy.sum).collect::<Vec<_>>())
            );
            if is_webgpu(&device) {
                assert!(
                    widened(&relaxed.boards)
                        .iter()
                        .zip(widened(&expected.boards))
                        .all(|(a, b)| (a - b).abs() < 1e-3)
                );
                assert_eq!(
                    bits(&relaxed.boards),
                    bits(&model.relax(&start, &settings, &mut ()).unwrap().boards)
                );
            } else {
                assert!(bits(&relaxed.boards) == bits(&expected.boards), "{shape:?} on {device:?}");
            }
        }
    }
}

#[test]
fn the_hosts_loops_for_plain_terms_give_the_bits_of_the_general_one() {
    for (mirrors, coupling, shape) in
        [(1, 0.0, [5, 13]), (2, 0.0, [7, 131]), (0, 0.3, [9, 9]), (2, 0.3, [300, 221])]
    {
        let plain = model(shape, |terms| {
            terms.mirrors = [Mirror::LeftRight, Mirror::TopBottom][..mirrors].into();
            (terms.coupling, terms.binarize_weight, terms.count_weight, terms.count_target) =
                (coupling, 0.1, 0.2, 20.0);
        });
        let general = plain
            .clone()
            .with_field(View::from(&vec![0f32; shape[0] * shape[1]]).reshape(&shape).unwrap())
            .unwrap();
        let start = plain.random_boards(5, 8).unwrap();
        for device in devices::cpus() {
            let settings = relax(|relax| (relax.steps, relax.device) = (6, Some(device)));
            assert!(
                bits(&plain.relax(&start, &settings, &mut ()).unwrap().boards)
                    == bits(&general.relax(&start, &settings, &mut ()).unwrap().boards)
            );
        }
    }
}

#[test]
fn relaxation_makes_progress_at_any_size_and_count() {
    for (side, count) in [(8, 32), (64, 1000), (256, 32768), (256, 50_000)] {
        for method in [Method::Descent, Method::Adam] {
            let model = classic(side, count);
            let start = model.random_boards(1, 4).unwrap();
            let before = model.energy(&start, None).unwrap()[0];
            let after =
                model.relax(&start, &relax(|relax| relax.method = method), &mut ()).unwrap().energy[0];
            assert!(
                after.total < 0.01 * (before.total - before.count),
                "{method:?} at {side} ends with {after:?}"
            );
        }
    }
}

#[test]
fn a_soft_count_settles_where_the_gradient_vanishes() {
    // Each cell has 0.1 + 2 (x - 1/2) + 0.02 (100 x - 20) = 0.
    let model = model([10, 10], |terms| {
        (terms.binarize_weight, terms.count_weight, terms.count_target) = (-1.0, 0.01, 20.0)
    });
    let model = model.with_field(View::from(&[0.1f32; 100]).reshape(&[10, 10]).unwrap()).unwrap();
    for (method, tolerance) in [(Method::Descent, 1e-5), (Method::Adam, 5e-3)] {
        let relaxed = model
            .relax(&model.random_boards(1, 5).unwrap(), &relax(|relax| relax.method = method), &mut ())
            .unwrap();
        assert!(widened(&relaxed.boards).iter().all(|x| (x - 0.325).abs() < tolerance), "{method:?}");
    }
}

#[test]
fn langevin_noise_has_its_temperature() {
    // In a well 50 (x - 1/2)^2 the variance is T / 100, and a step of h makes it 1 / (1 - 50 h) of that.
    let model = model([100, 100], |terms| terms.binarize_weight = -50.0);
    let settings = relax(|relax| (relax.temperature, relax.step_size, relax.steps) = (0.25, Some(1e-3), 200));
    let boards = model.relax(&model.random_boards(4, 6).unwrap(), &settings, &mut ()).unwrap().boards;
    assert!((truesum::var(&widened(&boards)) / (0.0025 / 0.95) - 1.0).abs() < 0.03);
}
